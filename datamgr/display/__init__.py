"""Every view of a result, for the command line and the terminal UI. `view.py` has the interface."""
