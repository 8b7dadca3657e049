"""Subprocesses that import the frameworks, so that the pytest process never does."""
