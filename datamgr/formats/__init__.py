"""Streaming record readers."""
