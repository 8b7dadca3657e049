"""NumPy imitations of a backend: some with one deliberate fault, some merely unusual."""
