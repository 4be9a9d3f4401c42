"""The audit bundle, and the lab report."""
