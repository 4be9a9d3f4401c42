"""The proxy: it takes the program's connections, and passes on what the judge allows."""
