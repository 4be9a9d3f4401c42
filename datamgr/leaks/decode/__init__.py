"""Take any file apart into text."""
