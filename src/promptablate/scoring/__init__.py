"""A transcript and a key in, a score out."""
