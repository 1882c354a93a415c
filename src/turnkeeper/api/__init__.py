"""The public classes. They check arguments, and call the engine."""
