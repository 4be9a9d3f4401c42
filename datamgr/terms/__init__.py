"""What binds a copy, and what may be done with it. Every verdict comes from `gate.py`."""
