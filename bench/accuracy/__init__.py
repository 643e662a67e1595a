"""F1 with a real model. Each run is a job of its own, so the same command resumes."""
