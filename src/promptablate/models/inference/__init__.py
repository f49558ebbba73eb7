"""Runs a Hugging Face model in this process, for `local/`."""
