"""Reports: what they hold, how they are stored and compared, and how they are shown."""
