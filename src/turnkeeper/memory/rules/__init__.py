"""The few forms that work with no model. When in doubt they do nothing, since recall still has the message."""
