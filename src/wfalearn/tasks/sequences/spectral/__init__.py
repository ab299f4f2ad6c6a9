"""Weighted automata, learned by the spectral method."""
