import numpy as np
import pytest

import wfalearn as wl

SPICE = "3 5\n2 0 1\n0\n3 2 2 1\n"


@pytest.mark.parametrize(
    "content",
    [
        SPICE,
        SPICE.replace("\n", " \r\n").strip(),
        SPICE.replace("\n", "\r"),
        SPICE.replace("\n", "\n\n"),
        SPICE.replace(" ", "\t"),
        "3;5;;\n2;0;1;\n0;;;\n3;2;2;1\n",
        "My sample\n\n" + SPICE,
        SPICE.encode("utf-16"),
        SPICE.encode("utf-8-sig"),
    ],
)
def test_spice_as_people_save_it(read, content):
    corpus = read(content)
    assert list(corpus) == [[0, 1], [], [2, 2, 1]]
    assert list(corpus.alphabet) == [0, 1, 2, 3, 4]
    assert corpus.ids == [1, 2, 3]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("4 5\n2 0 1\n0\n1 2\n", "line 1: the header's count says 4 sequences, but the file has 3"),
        ("3 5\n2 0 1\n\n3 1\n0\n", "line 4: the length says 3 symbols, but 1 follow"),
        ("2 2\n2 0 1\n1 2\n", "line 3: symbol 2 is past the declared alphabet of 2"),
        ("2 2\n2 0 1\n1 -1\n", "line 3: '-1' is not a whole number"),
        ("1 99999999999\n1 5\n", "over the limit"),
        ("1 0\n2 0 1\n0\n1 1\n3 0 0 0\n2 1 1\n", "line 2: symbol 0 is past"),
        ("2 0 1\n0\n1 1\n3 0 0 0\n2 1 1\n", "begins with two numbers"),
        ("0 3\n", "holds no sequences"),
        ("", "is empty"),
        (" \n\n", "is empty"),
        (bytes(range(256)) * 9, "not .*text"),
    ],
)
def test_mistakes_name_the_file_and_line(read, content, message):
    with pytest.raises(wl.InputError, match=f"data.txt.*{message}"):
        read(content)


@pytest.mark.parametrize("separator", [" ", "  ", "\t", ",", ", ", ";", "|"])
@pytest.mark.parametrize("encoding", ["utf-8", "utf-16", "cp1252"])
def test_words_as_people_save_them(read, separator, encoding):
    rows = [["open", "café", "close"], ["open"], ["007", "NA"]]
    text = "\r\n\r\n".join(separator.join(row) for row in rows)
    assert list(read(text.encode(encoding))) == rows


def test_separated_symbols_may_hold_spaces(read):
    assert list(read("log in;pay\nlog in;log out\n" * 2))[1] == ["log in", "log out"]


def test_lines_of_one_word_are_characters(read):
    names = ["ann", "bo", "cy", "di", "ed", "de la cruz"]
    assert list(read("\n".join(names))) == [list(name) for name in names]
    assert list(read("ann\nbo", format="words")) == [["ann"], ["bo"]]


def test_numbers_without_a_header_are_words(read):
    assert list(read("5 22\n5 5 11 9\n22 5 5\n")) == [
        ["5", "22"],
        ["5", "5", "11", "9"],
        ["22", "5", "5"],
    ]


def test_every_public_spice_file(public_data):
    for path in sorted(public_data.glob("spice/*.spice.[tp]r*")):
        header, *lines = path.read_text().split("\n")
        corpus = wl.read_sequences(path)
        assert [len(corpus), len(corpus.alphabet)] == [int(word) for word in header.split()]
        assert corpus[7] == [int(word) for word in lines[7].split()[1:]]


@pytest.mark.parametrize(
    "text", ["x = 1 ;\ny = x + 1 ;\n" * 9, "login view\n1 3\n1 2", "open\nretry 3\n404 500", "3 7"]
)
def test_words_are_not_mistaken_for_another_layout(read, text):
    assert list(read(text)) == [line.split() for line in text.splitlines()]


def test_a_model_reads_files_as_it_read_its_own(read, tmp_path):
    model = wl.SpectralModel().fit(read("1,2 3\n3 1,2 3\n3 3\n" * 5, format="words"))
    (tmp_path / "new").write_text("1,2\n")
    assert list(model.read(tmp_path / "new")) == [["1,2"]]
    (tmp_path / "new").write_text("2 4\n2 3 3\n1 3\n")
    assert list(model.read(tmp_path / "new")) == [["3", "3"], ["3"]]


def test_fastq(read):
    reads = "@r1 first\nacGT\n+\n@>+I\n\n@r2\nNA\n+r2\nII"
    corpus = read(reads)
    assert (corpus.ids, list(corpus)) == (["r1", "r2"], [list("ACGT"), list("NA")])
    with pytest.raises(wl.InputError, match="line 6: a FASTQ read"):
        read(reads[:-1])


@pytest.mark.parametrize(
    ("kind", "opening"),
    [
        ("GenBank", "LOCUS       AB01   5028 bp    DNA"),
        ("Clustal", "CLUSTAL W multiple sequence alignment"),
    ],
)
def test_other_files_of_residues_are_refused_by_name(read, kind, opening):
    with pytest.raises(wl.InputError, match=f"is a {kind} file"):
        read(opening + "\nacgt\n")


def test_a_file_in_another_letter_case_is_read_as_the_model_spells_it(tmp_path):
    model = wl.NGramModel(1).fit(["acgt"])
    (tmp_path / "a.fa").write_text(">x\nacn-\n")
    (tmp_path / "a.txt").write_text("aC\n")
    assert model.read(tmp_path / "a.fa")[0] == list("acN-")
    assert model.read(tmp_path / "a.txt")[0] == list("aC")


def test_fasta(read):
    corpus = read("; note\n>one first\r\nacGT\r\nAC\r\n\r\n>two\n>three\nNN")
    assert (corpus.ids, list(corpus)) == (["one", "two", "three"], [list("ACGTAC"), [], ["N", "N"]])
    with pytest.raises(wl.InputError, match="line 3: '4' is not a residue"):
        read(">x\nAC\nA4\n")


def test_abbadingo_and_stamina(read):
    for text in ("3 2\n1 2 0 1\n0 0\n-1 1 1\n", "+ 0 1\n-\n? 1\n"):
        corpus = read(text)
        assert (list(corpus), corpus.labels) == ([[0, 1], [], [1]], [1, 0, None])
    assert read("2 2\nok 2 a b\nbad 1 a\n").labels == ["ok", "bad"]
    with pytest.raises(wl.InputError, match="both as SPiCe and as Abbadingo"):
        read("2 2\n2 1 0\n2 1 1\n")
    with pytest.raises(wl.InputError, match="line 7: expected a label"):
        read("6 2\n" + "1 2 0 1\n" * 5 + "1 3 0\n")
    with pytest.raises(wl.InputError, match="line 4: there are more symbols than the 2"):
        read("3 2\n1 2 a b\n\n0 3 b c a\n1 1 d\n")
    with pytest.raises(wl.InputError, match="line 3: a StaMinA row"):
        read("+ 1\n\n1 2\n", format="stamina")


@pytest.mark.parametrize(
    ("name", "format", "size"),
    [
        ("long/moby-dick.txt", "text", 1),
        ("long/lambda_virus.fa.gz", "fasta", 1),
        ("events/hdfs_train", "words", 4855),
        ("formats/abbadingo/train.a", "abbadingo", 607),
        ("formats/stamina/16_test.txt", "stamina", 1500),
        ("pairs/spelling_words.txt", "characters", None),
        ("labelled/surnames_dev.csv", "csv", None),
        ("labelled/splice_dev.csv", "csv", None),
    ],
)
def test_public_files_need_no_options(public_data, name, format, size):
    corpus = wl.read_sequences(public_data / name)
    assert corpus.reading["format"] == format
    assert len(corpus) == size if size else len(corpus.alphabet) < 100


def test_utf_8_with_one_odd_character_is_not_taken_for_another_encoding(read):
    corpus = read("episode,step,activity,case\n1,1,go,0.5\n1,3,−2.25,1\n", "a.csv")
    assert "−2.25" in corpus.alphabet


def test_lines_are_split_as_the_training_tables_cells_were(read):
    like = read("name,language\nLi,x\nRossi,y\nOkafor,z\n", "a.csv").reading
    assert read("de la Cruz\nVan Berg\n", like=like)[1] == list("Van Berg")


def test_an_array_that_looks_padded_gets_a_warning():
    with pytest.warns(UserWarning, match="padding"):
        assert wl.Corpus(np.array([[0, 1, -1], [1, -1, -1]] * 2))[0] == [0, 1, -1]
