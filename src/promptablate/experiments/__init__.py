"""The experiment file, its grid, its plan and its runner."""
