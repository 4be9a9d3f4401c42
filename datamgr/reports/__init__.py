"""What is written for other people and programs to read."""
