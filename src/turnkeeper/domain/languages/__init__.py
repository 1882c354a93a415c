"""Word lists and patterns, one module for each language. Both apply to every text, as users mix them."""
