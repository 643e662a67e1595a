"""Finding the examples that each sentence is shown."""
