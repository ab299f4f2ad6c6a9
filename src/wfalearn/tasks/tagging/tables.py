"""Tagged words in rows and columns: a row for each word, or for each sentence."""

from collections import Counter
from collections.abc import Collection
from itertools import accumulate, pairwise

from wfalearn.formats.layout import Layout
from wfalearn.formats.lists import NotAList, are_lists
from wfalearn.formats.splitting import LIST_SPLITS, split_cells
from wfalearn.formats.tables.columns import Finder
from wfalearn.formats.tables.header import Schema, usual_columns
from wfalearn.formats.tables.text_rows import Rows
from wfalearn.runtime.errors import require
from wfalearn.tasks.tagging.tagged import BARE, Sentences, Tagged

TAGS = Schema(
    {
        "symbol": "(word|token|form|symbol)s?",
        "label": r"(\w*(tag|pos|label)|ner?|entity|chunk|bio|iob2?|class)s?",
        "case": "sent(ence)?(id|no|idx|num|number)?|id",
        "sequence": "text sentence sequence",
    },
    headers=[("symbol", "label"), ("symbol", "case"), ("sequence", "label")],
    is_text=True,
)


def parse_rows(rows: Rows, layout: Layout, tags: Collection[str]) -> Tagged:
    """Find the columns of words and of tags, and where each sentence ends."""
    require(rows.records, f"{rows.name} holds no sentences.")
    widths = Counter(len(cells) for _, cells in rows.records if len(cells) > 1)
    finder = rows.finder(layout, TAGS, max(widths, key=widths.__getitem__, default=2))
    word, is_whole = _word_column(rows, finder)
    tag = _tag_column(rows, finder, word, tags) if layout.labelled else None
    _check_rows(rows, word, len(finder.columns) if layout.labelled else None)
    cells = rows.column(word)
    split = _find_split(rows, cells, tag, is_whole, layout)
    case, starts = (None, []) if split else _sentence_starts(rows, finder, word)

    def sentences(column: int) -> list[list[str]]:
        cells = rows.column(column)
        if split is None:
            return [cells[start:end] for start, end in pairwise([*starts, len(cells)])]
        # Tags have several letters, even where each letter has one.
        is_spaced = split == "characters" and column == tag and any(" " in x for x in cells)
        try:
            corpus = split_cells(cells, "words" if is_spaced else split)
        except NotAList as error:
            raise rows.error(error.index, error.problem) from None
        return [list(map(str, sentence)) for sentence in corpus]

    words, found = sentences(word), None if tag is None else sentences(tag)
    for index, (own, theirs) in enumerate(zip(words, found or (), strict=False)):
        if len(own) != len(theirs):
            counts = f"there are {len(own)} words but {len(theirs)} tags"
            raise rows.error(index, f"{counts}; say how the cells are divided with --split.")
    columns = {"sequence" if split else "symbol": word, "label": tag, "case": case}
    # A number is remembered only if it was given: the next file may have more columns.
    names = {
        role: finder.columns[column]
        for role, column in columns.items()
        if column is not None and (rows.header or getattr(layout, role))
    }
    return Tagged(Sentences(words, rows.reading.but(split=split, **names)), found)


def _usual(finder: Finder, role: str) -> list[int]:
    """Return the column that was given or used before, or else all that have a usual name."""
    layout = finder.layout
    if getattr(layout, role) or finder.by_name(str(getattr(layout.like, role) or "")):
        return list(finder.find(role))
    return usual_columns(finder.columns, TAGS.usual[role])


def _word_column(rows: Rows, finder: Finder) -> tuple[int, bool]:
    """Also tell whether the column is one of whole sentences."""
    layout = finder.layout
    if not layout.sequence and (found := _usual(finder, "symbol")):
        was_whole = finder.columns[found[0]] == layout.like.sequence
        return found[0], was_whole and layout.like.split == "characters"
    found = _usual(finder, "sequence")
    if found and (layout.chosen("sequence") or not finder.is_counter(found[0])):
        return found[0], True
    if rows.header:
        raise finder.error("has no column of words", "name one with --symbol")
    are_numbered = all(cells[0].isdecimal() and len(cells) > 2 for _, cells in rows.records)
    return int(are_numbered), False


def _tag_column(rows: Rows, finder: Finder, word: int, tags: Collection[str]) -> int:
    """Of several columns of tags, take the one with a model's tags, or else the last."""
    found = _usual(finder, "label") or [len(finder.columns) - 1]
    column = max(reversed(found), key=lambda i: sum(cell in tags for cell in finder.values(i)))
    if column == word:
        raise finder.error("has no column of tags", "name or number one with --label")
    return column


def _check_rows(rows: Rows, word: int, width: int | None) -> None:
    """Each row has a word, and `width` cells but for padding if that is given."""
    for index, (_, cells) in enumerate(rows.records):
        is_ragged = width and len(cells) != width and (len(cells) < width or any(cells[width:]))
        if is_ragged or len(cells) <= word or (width and not cells[word]):
            columns = f" ({width} columns)" if width and width > 2 else ""
            got = f"got {' '.join(cells)!r:.60}"
            raise rows.error(index, f"expected a word and its tag{columns}; {got}.")


def _find_split(
    rows: Rows, cells: list[str], tag: int | None, is_whole: bool, layout: Layout
) -> str | None:
    """Return how a cell is divided into words, or None if it is one word."""
    earlier = layout.like.split
    if layout.split or (layout.like.format == BARE and rows.unit == "line" and not is_whole):
        return layout.split
    if are_lists(cells) and any("," in cell or " " in cell for cell in cells):
        return "list"
    # A word may have a space in it, but then its tag has none.
    spaced = cells if tag is None else rows.column(tag)
    is_spaced = (tag is not None or earlier) and 2 * sum(" " in x for x in spaced) > len(spaced)
    if is_whole or (is_spaced and any(" " in cell for cell in cells)):
        return earlier if earlier and earlier not in LIST_SPLITS else "words"
    return None


def _filled_down(above: str, own: str) -> str:
    return own or above


def _sentence_starts(rows: Rows, finder: Finder, word: int) -> tuple[int | None, list[int]]:
    """Return the column that names the sentences, if any does, and the first row of each."""
    columns = [column for column in _usual(finder, "case") if column != word]
    for column in columns[:1] if finder.layout.like.format == BARE else columns:
        _check_rows(rows, column, None)
        keys = list(accumulate(rows.column(column), _filled_down))
        starts = [i for i, key in enumerate(keys) if i == 0 or key != keys[i - 1]]
        if len(starts) < len(keys) or finder.layout.case:  # or else it numbers the words
            return column, starts
    numbers = [number for number, _ in rows.records]
    return None, [i for i, number in enumerate(numbers) if i == 0 or number > numbers[i - 1] + 1]
