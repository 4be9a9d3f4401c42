"""Tasks for evaluation harnesses. Only a harness imports its own module."""
