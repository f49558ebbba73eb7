"""DSPy modules that turn a question into a reply."""
