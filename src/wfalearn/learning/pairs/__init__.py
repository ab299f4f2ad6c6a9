"""Learning from pairs of sequences: tags, and rewritings of any length."""
