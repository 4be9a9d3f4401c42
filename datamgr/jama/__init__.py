"""A journal whose articles are read page by page."""
