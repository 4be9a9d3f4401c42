"""What opens over a page, and answers the flow that asked."""
