"""How fast, how many at once and for how much."""
