"""One conversation's workbench: its state, its summary and its handoffs. No I/O."""
