"""The guard's machinery. It is not called `guard`, since importing that would hide `datamgr.guard()`."""

SETTINGS = "DATAMGR_GUARD"  # as in the hook, which cannot import this
