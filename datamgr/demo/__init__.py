"""What `datamgr demo` runs on: made-up data in a scratch home, with no network."""
