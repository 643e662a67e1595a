"""The text that a model is shown."""
