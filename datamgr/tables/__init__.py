"""The tables that a dataset holds: finding, counting, typing and comparing them."""
