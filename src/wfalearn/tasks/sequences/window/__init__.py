"""Automata over the last few symbols, with weights from a network."""
