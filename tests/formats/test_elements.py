"""The reader of XML elements, against the standard library's."""

import random
from xml.etree import ElementTree

import pytest

import wfalearn as wl
from wfalearn.formats import elements
from wfalearn.formats.source import open_source

DOCUMENT = """<?xml version="1.0"?>
<!-- a <comment> --><log a="1"><trace
  ><string key="k" value="a > b &amp; &#233;/>"/><![CDATA[ <event> ]]>
<event><list key='l'><int value="1" key="n"></int ></list>text</event><?do <this> ?>
<event/></trace>
</log>
"""


def by_element_tree(text):
    def walk(element, depth):
        own = element.attrib
        yield element.tag, depth, own.get("key"), own.get("value") if "key" in own else own
        for child in element:
            yield from walk(child, depth + 1)

    return list(walk(ElementTree.fromstring(text), 1))


def ours(path, text):
    path.write_text(text)
    with open_source(path) as source:
        found = elements.read_elements(source)
    names, keys = ([found.texts[i] for i in each] for each in (found.names, found.keys))
    return list(zip(names, found.depths, keys, found.values, strict=True)), found.lines.tolist()


@pytest.mark.parametrize("block", [1, 7, 1000])
def test_elements_and_their_lines_in_blocks_of_any_size(tmp_path, monkeypatch, block):
    monkeypatch.setattr(elements, "BLOCK_CHARACTERS", block)
    assert ours(tmp_path / "a", DOCUMENT) == (by_element_tree(DOCUMENT), [2, 2, 3, 4, 4, 4, 5])


def test_a_damaged_file_is_refused_or_has_the_elements_that_it_had(tmp_path):
    rng, n_refused = random.Random(0), 0
    for _ in range(600):
        place = rng.randrange(len(DOCUMENT))
        text = DOCUMENT[:place] + rng.choice(["", *'<>/"x']) + DOCUMENT[place + rng.randint(0, 2) :]
        try:
            expected = by_element_tree(text)
        except ElementTree.ParseError:  # damage in a comment, or outside the root, harms nothing
            expected = by_element_tree(DOCUMENT)
        try:
            assert ours(tmp_path / "a", text)[0] == expected, text
        except wl.InputError:
            n_refused += 1
    assert 200 < n_refused < 550
