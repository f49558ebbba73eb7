"""The words that every package shares, as frozen types, and the errors."""
