"""Match decoded text against indexes. `probe.Search` says what to look for, and `examine.examine` looks."""
