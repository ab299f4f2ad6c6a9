"""A class or a value for each sequence."""
