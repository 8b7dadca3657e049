"""Decide whether outputs are right. Nothing here knows a framework: it sees NumPy arrays."""
