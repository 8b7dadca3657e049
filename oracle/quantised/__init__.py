"""Quantised graphs: read from a runtime's format, and computed node by node in float64."""
