"""`run --output`: recording what a run made, and how."""
