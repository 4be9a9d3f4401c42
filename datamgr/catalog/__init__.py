"""Recipes, reference manifests and terms: frozen models, and the folders of TOML that hold them."""
