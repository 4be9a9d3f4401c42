"""The encrypted manifest DB, its keys, its log, and the data folders."""
