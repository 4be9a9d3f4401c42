"""Finding held data in other files."""
