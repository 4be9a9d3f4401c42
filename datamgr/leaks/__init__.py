"""Finding a dataset's content in other files."""
