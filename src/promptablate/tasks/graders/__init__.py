"""A module for each grader, and the reading of replies that they share."""
