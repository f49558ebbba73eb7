"""Read questions and grade replies."""
