"""Text, YAML, tables and the user's code, for every reader."""
