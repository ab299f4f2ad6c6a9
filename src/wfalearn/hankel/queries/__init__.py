"""Learning an automaton from a black box that gives the value of any string, or of any tree."""

from wfalearn.hankel.queries.strings import LearnedWFA, learn_function
from wfalearn.hankel.queries.trees import LearnedWTA, learn_tree_function

__all__ = ["LearnedWFA", "LearnedWTA", "learn_function", "learn_tree_function"]
