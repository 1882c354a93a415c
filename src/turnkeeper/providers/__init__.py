"""Model clients. Each takes and gives messages in OpenAI's chat format."""
