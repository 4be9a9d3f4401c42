"""Bundles for a compliance officer."""
