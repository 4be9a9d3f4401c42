"""What a key sets going: the questions to ask, the operation to call, and the report to show."""
