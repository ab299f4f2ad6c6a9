"""Probabilistic automata by expectation-maximisation."""
