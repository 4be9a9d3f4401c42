"""Copies of restricted data outside the home: which files can be one, and the search for them."""
