"""Models that grade."""
