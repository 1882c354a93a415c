"""What one conversation keeps beside its messages: state, summary, title and handoffs."""
