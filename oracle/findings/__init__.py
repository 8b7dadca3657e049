"""From failing cases to findings: shrink, find the condition, match known ones, write repros."""
