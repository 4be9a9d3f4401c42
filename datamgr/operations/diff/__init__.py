"""Comparing two copies of a dataset, record by record."""
