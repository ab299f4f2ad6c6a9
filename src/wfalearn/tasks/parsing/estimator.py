"""The estimator that gives a sentence its tree."""

from collections.abc import Iterable
from typing import Any, Self

import numpy as np
from sklearn.utils.validation import check_is_fitted

from wfalearn.data.alphabet import Alphabet, are_characters
from wfalearn.data.batch import Batch
from wfalearn.data.corpus import Sequences, number_symbols
from wfalearn.data.forest import Forest, as_trees
from wfalearn.data.strings import check_strings
from wfalearn.data.tree import TOPS, Joined, Part, Tree
from wfalearn.runtime.arrays import offsets_of
from wfalearn.runtime.errors import (
    LimitError,
    check_choice,
    count_or_auto,
    require,
)
from wfalearn.runtime.limits import check_memory
from wfalearn.runtime.progress import track
from wfalearn.runtime.threads import parallel_map, threads
from wfalearn.tasks.parsing import learner as latent
from wfalearn.tasks.parsing.brackets import bracket_scores
from wfalearn.tasks.parsing.grammar import Grammar, Parse
from wfalearn.tasks.parsing.treebank import Treebank
from wfalearn.tasks.tagging.spelling import traits_of
from wfalearn.tasks.unsplit import Estimator

MOST_WORDS = 200
USUAL_STATES = 16
EPOCHS = {"auto": 10, "spectral": 0, "em": 30}
NO_TAG = Part(None)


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
    """

    task = "parse"
    grammar_: Grammar
    phrases_: list[tuple[Any, ...]]
    tags_: Alphabet

    def __init__(
        self,
        method: str = "auto",
        *,
        n_states: int | str = "auto",
        max_epochs: int | str = "auto",
        n_init: int | str = "auto",
        random_state: Any = 0,
        n_jobs: int | None = -1,
    ) -> None:
        self.method = method
        self.n_states = n_states
        self.max_epochs = max_epochs
        self.n_init = n_init
        self.random_state = random_state
        self.n_jobs = n_jobs

    def fit(self, trees: Iterable[Any], y: object = None) -> Self:
        """Learn from trees, less their function tags and empty elements. `y` is ignored."""
        check_choice("method", self.method, EPOCHS)
        given = as_trees(trees)
        cleaned = [tree for tree in map(Tree.cleaned, given) if tree]
        require(cleaned, "There are no trees to learn from.")
        bank, phrases, tags = _treebank(cleaned)
        with threads(self.n_jobs):
            latents = self._learn(bank, self._generator(self.random_state))
        labels = Alphabet(dict.fromkeys(label for chain in phrases for label in chain))
        brackets = [np.bincount(labels.encode(chain), minlength=len(labels)) for chain in phrases]
        leaves, rules = (
            bank.leaves(np.hstack([each.words for each in latents])),
            [e.rules for e in latents],
        )
        self.grammar_ = Grammar(
            bank.plain, tuple(rules), leaves, bank.tags, np.array(brackets, float)
        )
        self.phrases_, self.tags_ = phrases, tags
        is_wrapped = given[0].arities[0] == 1 and given[0].label in TOPS and given[0].arities[1]
        self.top_ = (given[0].label,) if is_wrapped else ()
        self.has_characters_ = all(are_characters(tree.words) for tree in cleaned)
        return self

    def _learn(self, bank: Treebank, rng: np.random.Generator) -> list[latent.Latent]:
        width = count_or_auto("n_states", self.n_states) or USUAL_STATES * (
            1 + (bank.n_symbols < 10)
        )
        n_epochs = count_or_auto("max_epochs", self.max_epochs)
        n_init = count_or_auto("n_init", self.n_init)
        is_spectral = self.method == "spectral"
        require(not (is_spectral and (n_epochs or n_init)), "max_epochs and n_init are for EM.")
        n_init = n_init or (2 if self.method == "auto" and width > 1 else 1)
        is_cautious = is_spectral and isinstance(self.n_states, str)  # EM can smooth more states
        sizes = latent.state_counts(bank, width, 100 if is_cautious else 10)
        n_rows = 1.0 * sizes[bank.plain.parents] @ sizes[bank.plain.lefts] + 2 * len(
            bank.forest.symbols
        )
        check_memory(40.0 * n_init * width * float(n_rows), "The grammar", "use fewer states")
        nodes = None if self.method == "em" else latent.spectral_nodes(bank, sizes, rng)
        if nodes and (is_spectral or width == 1):
            return [latent.from_moments(bank, nodes)]

        def train(rng: np.random.Generator) -> latent.Latent:
            start = (
                latent.clustered(bank, nodes, rng) if nodes else latent.at_random(bank, sizes, rng)
            )
            return latent.refined(bank, *start, n_epochs or EPOCHS[self.method])

        return list(parallel_map(train, rng.spawn(n_init)))

    def predict(self, words: Sequences, tags: Any = None) -> list[Tree]:
        """Return a tree for each sentence. `tags`, if given, are kept; None leaves one open."""
        check_is_fitted(self)
        batch, names = number_symbols(words)
        check_strings(names, self.has_characters_, ["the", "words"])
        sentences = batch.split([names[code] for code in batch.tokens.tolist()])
        tags = [[None] * len(x) for x in sentences] if tags is None else list(map(list, tags))
        _check_sentences(batch, tags)
        traits = traits_of(names)

        def parse(row: int) -> Tree:
            tokens = batch.tokens[batch.offsets[row] : batch.offsets[row + 1]]
            codes = self.tags_.encode(tags[row])
            codes[codes == len(self.tags_)] = -1
            found = self.grammar_.parse({k: v[tokens] for k, v in traits.items()}, codes)
            return self._tree(found, sentences[row], tags[row])

        with threads(self.n_jobs):
            return list(track(parallel_map(parse, range(batch.size)), "Parsing", batch.size))

    def _tree(self, parse: Parse, words: list[Any], tags: list[Any]) -> Tree:
        nodes: list[list[Any]] = [[label, 1] for label in self.top_]
        pending: list[tuple[int, int, list[Any]]] = [(0, len(words), [None, 0])]
        while pending:
            start, stop, parent = pending.pop()
            symbol = parse.symbols[start, stop]
            labels = list(self.phrases_[symbol]) if symbol >= 0 else []
            if not labels and stop - start == len(words) > 1:
                labels = [self._usual_label()]
            if stop - start == 1:
                tag = self.tags_[parse.tags[start]] if tags[start] is None else tags[start]
                labels += [words[start]] if tag == NO_TAG else [tag, words[start]]
            for label in labels:
                parent[1] += 1
                nodes.append(parent := [label, 0])
            if stop - start > 1:
                split = parse.splits[start, stop]
                pending += [(split, stop, parent), (start, split, parent)]
        return Tree.flat(map(tuple, nodes))

    def _usual_label(self) -> Any:
        ranked = (self.phrases_[symbol] for symbol in np.argsort(-self.grammar_.plain.roots))
        return next((chain[0] for chain in ranked if chain), "")

    def score(self, trees: Iterable[Any], y: object = None) -> float:
        """Return the labelled bracket F1, from 0 to 1, in parsing trees' words with their tags."""
        gold = [tree for tree in map(Tree.cleaned, as_trees(trees)) if tree]
        guesses = self.predict([tree.words for tree in gold], [tree.tags for tree in gold])
        return bracket_scores(guesses, gold)["f1"]

    def summary(self) -> str:
        check_is_fitted(self)
        grammar = self.grammar_
        n_symbols = len(grammar.tags)
        width, n_rules = grammar.latents[0].rows.shape[1], len(grammar.plain.chances)
        return f"Grammar with {n_rules:,} rules and {n_symbols:,} symbols of up to {width} states"


def _treebank(trees: list[Tree]) -> tuple[Treebank, list[tuple[Any, ...]], Alphabet]:
    """Also return the labels of the brackets that each symbol stands for, and the tags."""
    whole, symbols = Forest.of([_tagged(tree).binarised() for tree in trees])
    is_word = whole.arities == 0
    used, codes = np.unique(whole.symbols[~is_word], return_inverse=True)
    batch = Batch(codes.astype(np.int32), offsets_of(~is_word)[whole.batch.offsets])
    phrases, last_labels = [], []
    for label, arity in (symbols[code] for code in used):
        chain = label.labels if isinstance(label, Joined) else (label,)
        phrases.append(chain[:-1] if arity == 1 else () if isinstance(label, Part) else chain)
        last_labels.append(chain[-1] if arity == 1 else None)
    tags = Alphabet(dict.fromkeys(tag for tag in last_labels if tag is not None))
    coded = np.array([-1 if tag is None else tags.code(tag) for tag in last_labels], np.int32)
    traits = traits_of([label for label, _ in symbols])
    traits = {name: values[whole.symbols[is_word]] for name, values in traits.items()}
    return Treebank(Forest(batch, 2 * (whole.arities[~is_word] == 2)), coded, traits), phrases, tags


def _tagged(tree: Tree) -> Tree:
    """Put a stand-in above each word that has no tag."""
    if None not in tree.tags and "" not in tree.tags:
        return tree
    nodes: list[tuple[Any, int]] = []
    for label, arity in tree.nodes():
        is_bare = not arity and (not nodes or nodes[-1][1] != 1 or nodes[-1][0] == "")
        nodes += [(NO_TAG, 1)] * is_bare + [(label, arity)]
    return Tree.flat(nodes)


def _check_sentences(batch: Batch, tags: list[list[Any]]) -> None:
    require(len(tags) == batch.size, f"There are {batch.size} sentences but {len(tags)} of tags.")
    for row, (size, each) in enumerate(zip(batch.lengths.tolist(), tags, strict=True)):
        place = f"The sentence at index {row} has {size} words"
        require(size, f"{place}, and a tree needs one.")
        require(size == len(each), f"{place} but {len(each)} tags.")
        if size > MOST_WORDS:
            raise LimitError(f"{place}, over the limit of {MOST_WORDS}.")
