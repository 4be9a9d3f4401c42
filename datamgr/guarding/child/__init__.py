"""This folder is put on a guarded program's PYTHONPATH. That Python may be old, and may lack datamgr."""
