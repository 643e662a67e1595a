"""The Python API, whose names `code4uie` itself offers."""
