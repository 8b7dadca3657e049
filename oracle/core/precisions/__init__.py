"""One module for each precision. It defines `PRECISION`, and needs no registration."""
