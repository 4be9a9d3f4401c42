"""PhysioNet projects."""
