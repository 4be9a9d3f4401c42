"""How each shipped dataset is obtained."""
