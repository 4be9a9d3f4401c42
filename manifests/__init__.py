"""What should arrive: hashes, sizes and rows, each with its evidence."""
