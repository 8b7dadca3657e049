"""Plain data that every layer shares. Nothing here imports another layer or a framework."""
