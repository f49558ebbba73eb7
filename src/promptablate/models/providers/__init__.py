"""A provider is one file here, which declares what it can do, and one line in `table.py`."""
