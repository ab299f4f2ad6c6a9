"""Probabilistic automata, learned by EM."""
