"""Rewrites for torch. They see a functional graph, so no op writes to its arguments."""
