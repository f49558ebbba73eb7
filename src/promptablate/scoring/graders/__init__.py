"""Compare a reply's answer with the key. A grader is one file here, and one line in `table.py`."""
