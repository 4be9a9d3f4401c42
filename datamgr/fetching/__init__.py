"""Getting a dataset's files, checking them and recording them. `pipeline.py` has the steps in their order."""
