"""Models of sequences: what comes next, and how likely a sequence is."""
