"""The tree of each sentence."""
