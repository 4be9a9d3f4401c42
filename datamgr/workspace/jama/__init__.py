"""What is on record of the JAMA cases."""
