"""Expectation-maximisation, written once.

`parameterisation` says what a model must offer: expect, maximise, split and merge. `runs` has
stepwise, batch and sparse EM over any such model. `machine` and `families` are the
parameterisations of probabilistic automata, and the one E-step that the others build on.
"""
