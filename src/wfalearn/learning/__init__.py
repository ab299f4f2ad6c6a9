"""Functions from encoded data to automata and predictors."""
