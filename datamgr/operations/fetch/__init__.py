"""Getting a dataset, or taking in a copy that the user has."""
