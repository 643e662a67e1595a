"""Getting a reply from a model: providers below, limits, retries and cost above."""
