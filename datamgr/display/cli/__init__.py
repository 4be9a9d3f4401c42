"""How each result looks at a terminal."""
