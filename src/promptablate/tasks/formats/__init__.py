"""A module for each kind of file and each published layout."""
