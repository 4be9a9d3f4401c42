"""`run` and `runs`: a program behind the guard, the record of it, and what it made."""
