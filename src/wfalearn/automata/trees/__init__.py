"""Automata over trees, and the chart that parses with them."""
