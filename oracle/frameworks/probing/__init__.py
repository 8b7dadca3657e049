"""Probes: inputs that are made to break a converted model, and that its source takes."""
