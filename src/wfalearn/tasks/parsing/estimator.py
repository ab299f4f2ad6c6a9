"""The estimator that gives a sentence its tree."""

from collections.abc import Iterable
from dataclasses import KW_ONLY, dataclass
from typing import Any, Self

import numpy as np

from wfalearn.data.alphabet import are_characters
from wfalearn.data.forest import as_trees
from wfalearn.data.tree import TOPS
from wfalearn.runtime.errors import check_choice, count_or_auto, require
from wfalearn.runtime.seeds import as_generator
from wfalearn.runtime.threads import parallel_map, threads
from wfalearn.tasks.estimator import Estimator
from wfalearn.tasks.model import on_model
from wfalearn.tasks.parsing import learner
from wfalearn.tasks.parsing.brackets import cleaned_trees
from wfalearn.tasks.parsing.model import FittedParser
from wfalearn.tasks.parsing.settings import SETTINGS
from wfalearn.tasks.parsing.treebank import Treebank, treebank_of


@dataclass(repr=False, eq=False)
class Parser(Estimator):
    """A constituency parser: a PCFG whose symbols have hidden states.

    Args:
        method: `"spectral"`; `"em"`, from a random start; or `"auto"`, which is EM from the
            spectral solution.
        n_states: The most states of a symbol. 1 is the plain PCFG.
        max_epochs: The passes of EM.
        n_init: The number of grammars that are trained, and that vote.
        random_state: The seed. It gives the same model at any `n_jobs`.
        n_jobs: The number of threads; -1 is every core.

    Attributes:
        tags_: The tags that it knows.

    Examples:
        >>> parser = wl.Parser().fit(wl.parse_trees("(S (NP (D the) (N dog)) (VP (V barked)))"))
        >>> print(parser.predict([["the", "fox", "jumped"]])[0])
        (S (NP (D the) (N fox)) (VP (V jumped)))
    """

    model_class = FittedParser

    method: str = "auto"
    _: KW_ONLY
    n_states: int | str = "auto"
    max_epochs: int | str = "auto"
    n_init: int | str = "auto"
    random_state: Any = 0
    n_jobs: int | None = -1

    predict = on_model(FittedParser.predict)
    score = on_model(FittedParser.score)

    def fit(self, trees: Iterable[Any], y: object = None) -> Self:
        """Learn from a treebank, less its function tags and empty elements.

        Args:
            trees: Trees, or anything that `Tree.of` takes.
            y: Ignored.

        Returns:
            The estimator.

        Examples:
            >>> list(wl.Parser().fit(wl.parse_trees("(S (N dogs) (V bark))")).tags_)
            ['N', 'V']
        """
        check_choice("method", self.method, dict(SETTINGS.epochs))
        given = as_trees(trees)
        cleaned = cleaned_trees(given)
        require(cleaned, "There are no trees to learn from.")
        bank, phrases, tags = treebank_of(cleaned)
        with threads(self.n_jobs):
            latents = self._learn(bank, as_generator(self.random_state))
        is_wrapped = given[0].arities[0] == 1 and given[0].label in TOPS and given[0].arities[1]
        top = (given[0].label,) if is_wrapped else ()
        has_characters = all(are_characters(tree.words) for tree in cleaned)
        grammar = learner.grammar_of(bank, latents, phrases)
        self.model_ = FittedParser(grammar, phrases, tags, top, has_characters)
        return self

    def _learn(self, bank: Treebank, rng: np.random.Generator) -> list[learner.Latent]:
        n_states = count_or_auto("n_states", self.n_states)
        n_epochs = count_or_auto("max_epochs", self.max_epochs)
        n_init = count_or_auto("n_init", self.n_init)
        is_spectral = self.method == "spectral"
        require(not (is_spectral and (n_epochs or n_init)), "max_epochs and n_init are for EM.")
        n_init = n_init or (SETTINGS.n_voters if self.method == "auto" and n_states != 1 else 1)
        sizes = learner.state_counts(bank, n_states, is_spectral, n_init)
        nodes = None if self.method == "em" else learner.spectral_nodes(bank, sizes, rng)
        if nodes and (is_spectral or n_states == 1):
            return [learner.from_moments(bank, nodes)]
        n_epochs = n_epochs or dict(SETTINGS.epochs)[self.method]

        def train(rng: np.random.Generator) -> learner.Latent:
            if nodes:
                return learner.run_em(
                    bank, learner.clustered(bank, nodes, rng), nodes.sizes, n_epochs
                )
            return learner.run_em(bank, learner.at_random(bank, sizes, rng), sizes, n_epochs)

        return list(parallel_map(train, rng.spawn(n_init)))
