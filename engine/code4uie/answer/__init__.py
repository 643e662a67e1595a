"""Answerers: they take pieces of text, and give them back with their mentions placed."""
