"""Real recordings: reading them, cutting them into windows, and finding events."""
