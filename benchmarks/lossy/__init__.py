"""How well the judge of lossy precisions tells a bug from honest loss."""
