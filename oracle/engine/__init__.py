"""Run cells. Nothing here knows of pytest, and nothing imports a framework."""
