"""What a request is, and what it holds."""
