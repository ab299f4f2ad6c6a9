"""A fitted parser: from words to the grammar's choice of brackets, and from those to a tree."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

import numpy as np

from wfalearn.data.alphabet import Alphabet
from wfalearn.data.batch import Batch
from wfalearn.data.corpus import Sequences, number_symbols
from wfalearn.data.strings import check_strings
from wfalearn.data.tree import Part, Tree
from wfalearn.runtime.errors import LimitError, require
from wfalearn.runtime.progress import track
from wfalearn.runtime.tags import stored
from wfalearn.runtime.threads import parallel_map
from wfalearn.tasks.model import Model
from wfalearn.tasks.parsing.brackets import bracket_scores, cleaned_trees
from wfalearn.tasks.parsing.grammar import Grammar, Parse
from wfalearn.tasks.tagging.spelling import spelling_features

MOST_WORDS = 200
NO_TAG = Part(None)


@stored("FittedParser")
@dataclass(frozen=True, eq=False)
class FittedParser(Model):
    """A grammar over numbered symbols, and what the numbers stand for.

    Attributes:
        phrases: For each symbol, the labels of its brackets, outermost first.
        top: The label that wraps every tree, such as ROOT, if there is one.
        has_characters: Whether the words are characters, so that a string may be a sentence.
    """

    task = "parse"
    grammar: Grammar
    phrases: list[tuple[Any, ...]]
    tags: Alphabet
    top: tuple[Any, ...]
    has_characters: bool

    def __post_init__(self) -> None:
        require(len(self.phrases) == len(self.grammar.tags), "The labels do not fit.")
        require(self.grammar.tags.max() < len(self.tags), "The tags do not fit.")

    def predict(self, words: Sequences, tags: Any = None) -> list[Tree]:
        """Parse sentences. Costs O(rules · words³) for each.

        Args:
            words: A list of words for each sentence.
            tags: A list of tags for each, which are kept. None leaves one, or all, to the parser.

        Returns:
            A tree for each sentence. It is flat if the grammar has none for it.

        Raises:
            LimitError: If a sentence has over 200 words.

        Examples:
            >>> parser = wl.Parser().fit(wl.parse_trees("(S (NP (N dogs)) (VP (V bark)))"))
            >>> print(parser.predict([["cats", "purr"]])[0])
            (S (NP (N cats)) (VP (V purr)))
        """
        batch, names = number_symbols(words)
        check_strings(names, self.has_characters, ["the", "words"])
        sentences = batch.split([names[code] for code in batch.tokens.tolist()])
        tags = [[None] * len(each) for each in sentences] if tags is None else list(map(list, tags))
        _check_sentences(batch, tags)
        features = spelling_features(names)

        def parse(row: int) -> Tree:
            tokens = batch.tokens[batch.offsets[row] : batch.offsets[row + 1]]
            codes = self.tags.encode(tags[row])
            codes[codes == len(self.tags)] = -1
            found = self.grammar.parse({key: v[tokens] for key, v in features.items()}, codes)
            return self._tree(found, sentences[row], tags[row])

        return list(track(parallel_map(parse, range(batch.size)), "Parsing", batch.size))

    def score(self, trees: Iterable[Any], y: object = None) -> float:
        """Parse the words of true trees, with their tags, and compare.

        Args:
            trees: Trees, or anything that `Tree.of` takes.
            y: Ignored.

        Returns:
            The labelled bracket F1, from 0 to 1.

        Examples:
            >>> trees = wl.parse_trees("(S (NP (N dogs)) (VP (V bark)))")
            >>> wl.Parser().fit(trees).score(trees)
            1.0
        """
        return self.measures(cleaned_trees(trees))["f1"]

    def measures(self, gold: list[Tree]) -> dict[str, float]:
        """Return the `bracket_scores` in parsing cleaned trees' words with their tags."""
        guesses = self.predict([tree.words for tree in gold], [tree.tags for tree in gold])
        return bracket_scores(guesses, gold)

    def summary(self) -> str:
        n_rules, n_symbols = len(self.grammar.plain.parents), len(self.phrases)
        width = self.grammar.latents[0].rows.shape[1]
        return f"Grammar with {n_rules:,} rules and {n_symbols:,} symbols of up to {width} states"

    def _tree(self, parse: Parse, words: list[Any], tags: list[Any]) -> Tree:
        """List `[label, arity]` for the nodes, parents first. A span without labels adds none."""
        nodes: list[list[Any]] = [[label, 1] for label in self.top]
        pending: list[tuple[int, int, list[Any]]] = [(0, len(words), [None, 0])]
        while pending:
            start, stop, parent = pending.pop()
            symbol = parse.symbols[start, stop]
            labels = list(self.phrases[symbol]) if symbol >= 0 else []
            if not labels and stop - start == len(words) > 1:
                labels = [self._usual_label()]
            if stop - start == 1:
                tag = self.tags[parse.tags[start]] if tags[start] is None else tags[start]
                labels += [words[start]] if tag == NO_TAG else [tag, words[start]]
            for label in labels:
                parent[1] += 1
                nodes.append(parent := [label, 0])
            if stop - start > 1:
                split = parse.splits[start, stop]
                pending += [(split, stop, parent), (start, split, parent)]
        return Tree.flat(map(tuple, nodes))

    def _usual_label(self) -> Any:
        ranked = (self.phrases[symbol] for symbol in np.argsort(-self.grammar.plain.roots))
        return next((chain[0] for chain in ranked if chain), "")


def _check_sentences(batch: Batch, tags: list[list[Any]]) -> None:
    require(len(tags) == batch.size, f"There are {batch.size} sentences but {len(tags)} of tags.")
    for row, (size, each) in enumerate(zip(batch.lengths.tolist(), tags, strict=True)):
        place = f"The sentence at index {row} has {size} words"
        require(size, f"{place}, and a tree needs one.")
        require(size == len(each), f"{place} but {len(each)} tags.")
        if size > MOST_WORDS:
            raise LimitError(f"{place}, over the limit of {MOST_WORDS}.")
