"""Passing a dataset on."""
