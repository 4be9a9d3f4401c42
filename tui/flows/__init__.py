"""A flow is what a key starts: the questions to ask, the operation to call, and the report to show."""
