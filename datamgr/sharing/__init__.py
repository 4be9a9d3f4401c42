"""`access` and `revoke`: one copy, and an agreement for each account that reads it."""
