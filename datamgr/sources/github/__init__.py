"""Repositories and releases on GitHub."""
