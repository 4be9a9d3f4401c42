"""Match decoded text against indexes."""
