"""`datamgr demo`: real commands on made-up data, with no network."""
