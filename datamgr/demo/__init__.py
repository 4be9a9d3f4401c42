"""A tour on made-up data, with no network."""
