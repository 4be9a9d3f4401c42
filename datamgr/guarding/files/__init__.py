"""What a run has read, and what the files are that it opens and writes."""
