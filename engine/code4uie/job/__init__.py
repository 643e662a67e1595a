"""Running the stages over a corpus, and keeping what has been paid for."""
