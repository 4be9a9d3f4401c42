"""Resumable, hashed downloads."""
