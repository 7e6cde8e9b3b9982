"""The inference backend that stores a weight for every language."""
