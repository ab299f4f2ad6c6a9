"""Learning a score or a class for each sequence."""
