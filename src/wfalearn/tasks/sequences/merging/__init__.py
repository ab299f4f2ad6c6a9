"""Deterministic automata, learned by merging states."""
