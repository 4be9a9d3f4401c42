"""Lock files: writing one, rebuilding from it, and checking against it."""
