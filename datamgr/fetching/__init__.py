"""`fetch` and `adopt` flow one way: plan, obtain candidates, judge, record, result. `job.py` runs it."""
