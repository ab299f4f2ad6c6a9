"""Learning an automaton from a black box that gives the value of any string, or of any tree."""

from wfalearn.learning.queries.strings import LearnedWFA, learn_function
from wfalearn.learning.queries.trees import LearnedWTA, learn_tree_function

__all__ = ["LearnedWFA", "LearnedWTA", "learn_function", "learn_tree_function"]
