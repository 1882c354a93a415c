"""The prompt assembler. Pure: the same request always gives the same prompt and plan."""
