"""Learning from more data than fits: a sample chooses, and full passes count."""
