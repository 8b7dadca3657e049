"""From failing cases to findings: shrink one, learn when it fails, and keep searching."""
