"""Build and read the index of one dataset, which holds fingerprints and no text."""
