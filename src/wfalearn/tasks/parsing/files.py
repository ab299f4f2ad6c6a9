"""Sentences to parse, from files of several kinds."""

import re
from collections.abc import Collection
from typing import Any

from wfalearn.data.reading import Reading
from wfalearn.data.tree import ESCAPES
from wfalearn.formats.files import PathLike
from wfalearn.formats.layout import Layout
from wfalearn.formats.penn import COMMENTS, parse_trees
from wfalearn.formats.source import open_source
from wfalearn.formats.tables.text_rows import typed_format
from wfalearn.runtime.errors import InputError
from wfalearn.tasks.parsing.brackets import cleaned_trees
from wfalearn.tasks.tagging.files import parse_tagged


def read_sentences(
    path: PathLike, tags: Collection[str], label: str | None = None, encoding: str | None = None
) -> tuple[list[list[Any]], list[list[Any]] | None]:
    """Read words to parse from trees, from tagged words or from plain lines.

    The file's tags come too, if most of them are among `tags`. A first line such as "(aside) and
    more" begins with a bracket, yet is plain text.
    """
    with open_source(path, encoding) as source:
        layout = Layout(label=label, like=Reading(label="xpos"))
        opening = [] if typed_format(source, layout) else source.opening
        first = next((x for x in map(str.strip, opening) if x and x[0] not in COMMENTS), "")
        has_aside = first.count("(") == first.count(")") and not first.endswith(")")
        if re.match(r"\([^\s)]|\(\s*(\(|$)", first) and not has_aside:
            trees = cleaned_trees(parse_trees(source.read(), name=source.name))
            return [tree.words for tree in trees], [tree.tags for tree in trees]
        read = parse_tagged(source, layout.but(labelled=bool(label)), tags).words
        words = [[ESCAPES.get(word, word) for word in sentence] for sentence in read]
        try:
            found = parse_tagged(source, layout.but(labelled=True), tags).tags or []
        except InputError:  # there is no column of tags
            return words, None
    is_known = [tag in tags for sentence in found for tag in sentence]
    fits = list(map(len, found)) == list(map(len, words)) and 2 * sum(is_known) > len(is_known)
    return words, found if fits else None
