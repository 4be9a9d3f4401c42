"""Named, versioned, deterministic ways to derive one table from others."""
