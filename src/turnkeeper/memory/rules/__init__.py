"""Pattern rules that read messages with no model. When unsure they do nothing, since recall still finds the message."""
