"""All that is kept under `.promptablate/`, with its migrations."""
