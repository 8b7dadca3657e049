"""Imitations of an int8 runtime, right and wrong, for measuring the judge."""
