"""How cells, lines and rows become symbols, and what `fit` does about a wrong guess."""

import io
import itertools
import random
import unicodedata
import zipfile
from compression import bz2, gzip, lzma, zstd

import dask.dataframe as dd
import numpy as np
import openpyxl
import pandas as pd
import pytest

import wfalearn as wl
from wfalearn.formats import source

STEPS = ["Paid Search", "Email", "Direct", "Social Ad"]
RNG = random.Random(0)
PATHS = [RNG.choices(STEPS, k=RNG.randint(1, 6)) for _ in range(120)]
CODES = [[step[0] + str(len(step)) for step in path] for path in PATHS]


def as_table(header, rows):
    return pd.DataFrame(rows, columns=header.split()).to_csv(index=False)


def nfd(text):
    return unicodedata.normalize("NFD", text)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "cp1252", "utf-16", "utf-16-le"])
def test_accents_read_alike_in_any_encoding_or_normal_form(read, encoding):
    log = "case,activity\nzoé,Créé\nzoé,Réglé\n"
    for text in (log, nfd(log))[: 1 + (encoding != "cp1252")]:
        corpus = read(text.encode(encoding))
        assert (corpus.ids, list(corpus)) == (["zoé"], [["Créé", "Réglé"]])


def test_utf_8_that_shows_only_late_in_a_file_is_not_garbled(read, monkeypatch):
    monkeypatch.setattr(source, "HEAD_BYTES", 100)
    assert read("case,activity\n" + "1,a\n" * 99 + "2,é\n")[1] == ["é"]
    with pytest.raises(wl.InputError, match="--encoding"):
        read(("case,activity\n" + "1,a\n" * 99 + "2,é\n").encode("cp1252"))


def test_lines_and_streams_are_normalised_too(read, tmp_path):
    assert list(read(nfd("été\nà\n"))) == [list("été"), ["à"]]
    assert list(wl.stream_sequences(tmp_path / "data.txt")) == [list("été"), ["à"]]
    model = wl.NGramModel().fit([[nfd("créé"), "x"]])
    (tmp_path / "new.txt").write_text("créé x")
    assert model.read(tmp_path / "new.txt")[0] == [nfd("créé"), "x"]


def zipped(data):
    stream = io.BytesIO()
    with zipfile.ZipFile(stream, "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("README.md", "about")
        archive.writestr("export/log.csv", data)
    return stream.getvalue()


@pytest.mark.parametrize(
    "pack", [gzip.compress, bz2.compress, lzma.compress, zstd.compress, zipped]
)
def test_compressed_files(read, pack):
    packed = pack(b"case,activity,who\n" + b"1,a,x\n1,b,y\n" * 50)
    corpus = read(packed, "packed")
    assert (list(corpus), corpus.attributes["who"][-1]) == ([["a", "b"] * 50], "y")
    with pytest.raises(wl.InputError, match="packed is"):
        read(packed[:-12], "packed")


def test_a_line_past_the_limit_is_refused(read, tmp_path, monkeypatch):
    monkeypatch.setattr(source, "LONGEST_LINE", 5000)
    monkeypatch.setattr(source, "BLOCK_CHARACTERS", 1000)
    assert len(read(gzip.compress(b"ab" * 2000))[0]) == 4000
    with pytest.raises(wl.InputError, match="a line of over 5,000 characters"):
        read(gzip.compress(b"ab" * 9000))
    with pytest.raises(wl.InputError, match="a line of over 5,000 characters"):
        wl.stream_sequences(tmp_path / "data.txt", "characters")


@pytest.mark.parametrize(
    "mark",
    ["==>", " >>> ", "~", "::", " > ", ">", "->", " => ", " → ", ">>", "-", " - ", "/", " | ", ";"],
)
def test_paths_are_split_at_their_mark(read, mark):
    lines = [mark.join(path) for path in PATHS]
    assert list(read("\n".join(lines))) == PATHS
    assert list(read(as_table("id sequence", enumerate(lines)), "a.csv")) == PATHS


@pytest.mark.parametrize(
    "lines",
    [
        ["log-in view-item log-out", "log-in log-out", "log-in add-item view-item log-out"] * 9,
        ["c->s s->c", "c->s c->s s->c"] * 9,
        ["a,0 b,1", "b,0 a,0 b,1"] * 9,
        ["( a , b )", "( a )"] * 9,
        ["[ a b ]", "[ b ]"] * 9,
        ["<s> a b </s>", "<s> b </s>"] * 9,
        ["if a > b then c", "let a be b", "print c", "let c be a"] * 9,
    ],
)
def test_marks_inside_words_divide_nothing(read, lines):
    assert list(read("\n".join(lines))) == [line.split() for line in lines]


@pytest.mark.parametrize(
    "lines", [["AC-GT--A", "A-CGTT-A", "-CGG-TAA"], ["jean-luc", "anne-marie"]]
)
def test_dashes_among_letters_are_letters(read, lines):
    assert list(read("\n".join(lines * 12))) == list(map(list, lines * 12))


def test_split_overrules_and_is_remembered(read, tmp_path, cli):
    table = "id,sequence\n1,a_b\n2,b c_a\n"
    assert read(table, split="characters")[1] == list("b c_a")
    assert read(table, split="words")[1] == ["b", "c_a"]
    assert cli("fit", "data.txt", "--split", "_", "--order", 1, "-o", "m.wfa").status == 0
    (tmp_path / "new.csv").write_text("id,sequence\n1,b c\n")
    assert list(wl.load("m.wfa").read("new.csv")) == [["b c"]]
    assert cli("fit", "data.txt", "--split", "-", "--order", 1, "-o", "m.wfa").status == 0
    assert list(read("a_b\nb c_a", split="_")) == [["a", "b"], ["b c", "a"]]


@pytest.mark.parametrize(
    "spell",
    [
        lambda x: str(np.array(x)),
        lambda x: str(list(np.array(x))),
        lambda x: f"[{','.join(x)}]",
        lambda x: f"[{' '.join(x)}]",
        lambda x: str(tuple(x)),
        lambda x: f"array({x}, dtype=object)",
        lambda x: f"WrappedArray({', '.join(x)})",
        lambda x: "{" + ",".join(x) + "}",
        lambda x: f"<{', '.join(x)}>",
        lambda x: "c(" + ", ".join(f'"{s}"' for s in x) + ")",
    ],
)
def test_lists_as_programs_print_them(read, spell):
    assert list(read(as_table("id sequence", enumerate(map(spell, CODES))), "a.csv")) == CODES
    assert list(read("\n".join(map(spell, CODES)))) == CODES


def test_lists_keep_numbers_and_spaces_and_refuse_a_lost_middle(read):
    assert list(read("sequence\n[ 1 22]\n[3]\n", "a.csv")) == [[1, 22], [3]]
    assert list(read('sequence\n"[log in, pay]"\n[log in]\n', "a.csv"))[1] == ["log in"]
    with pytest.raises(wl.InputError, match=r"line 3: .*NumPy has left out its middle"):
        read("sequence\n[1 2]\n[1 2 ... 8 9]\n", "a.csv")


def test_names_with_spaces_are_characters_and_short_sessions_are_words(read):
    names = ["van " + "".join(x) for x in itertools.product("abcde", repeat=3)]
    for header in ("name label", "text label"):
        assert read(as_table(header, zip(names, itertools.cycle("xy"))), "a.csv")[0] == list(
            "van aaa"
        )
    items = [f"i{n} i{n + 500} i7" for n in range(99)]
    assert read("\n".join(items))[0] == ["i0", "i500", "i7"]


@pytest.mark.parametrize("name", ["count", "Frequency", "n", "weight"])
def test_counts_weigh_the_rows(read, name):
    corpus = read(f"path,{name}\na > b,900\na > c,100\n", "a.csv")
    assert (corpus.weights.tolist(), corpus[1:].weights.tolist()) == ([900, 100], [100])
    copies = [["a", "b"]] * 900 + [["a", "c"]] * 100
    ours, theirs = wl.NGramModel(2).fit(corpus), wl.NGramModel(2).fit(copies)
    np.testing.assert_allclose(ours.score_samples(corpus), theirs.score_samples(corpus))
    assert wl.evaluate(ours, corpus) == pytest.approx(wl.evaluate(ours, copies))
    assert wl.NGramModel(2).fit(wl.Stream.of(corpus)).n_seen_ == 3000


def test_other_numbers_are_no_weights(read):
    assert read("peptide,weight,charge\nAC,192,1\nDEF,409,2\n", "a.csv").weights is None
    assert read("sequence,n\nAC,2\nDEF,3\n", "a.csv").weights is None
    corpus = read("sequence,count\nAC,5\nDEF,7\n", "a.csv", labelled=True)
    assert (corpus.labels, corpus.weights) == (["5", "7"], None)
    assert read("sequence,count\nAC,5\n", "a.csv", weight="none").weights is None
    assert read("sequence,visits\nAC,5\n", "a.csv", weight="visits").weights.tolist() == [5]
    with pytest.raises(wl.InputError, match=r"line 3: '-1' in the column .* --weight none"):
        read("sequence,count\nAC,5\nA,-1\nC,2\n", "a.csv")


@pytest.mark.parametrize(
    "names", ["m1 m2 m3 m4 m5 m6", "2001 2002 2003 2004 2005 2006", "Jan Feb Mar Apr May Jun"]
)
def test_a_column_for_each_position(read, names):
    rows = [
        [n, "mf"[n % 2], *path, *["NA" * (n % 2)] * (6 - len(path))] for n, path in enumerate(PATHS)
    ]
    corpus = read(as_table(f"id sex {names}", rows), "a.csv")
    assert (list(corpus), corpus.ids[1], corpus[1:2].attributes["sex"][0]) == (PATHS, "1", "f")
    first, second = names.split()[:2]
    assert (
        read(as_table(f"id sex {names}", rows), "a.csv", sequence=f"{first}:{second}")[0]
        == PATHS[0][:2]
    )


def test_a_model_of_wide_rows_reads_shorter_ones(read):
    like = read(as_table("id m1 m2 m3", [[1, *"aab"], [2, *"abb"]]), "a.csv").reading
    assert list(read("id,m1,m2\n7,a,b\n", "b.csv", like=like)) == [["a", "b"]]


@pytest.mark.parametrize(
    ("mark", "inner"), [(",", ","), ("\t", " "), (",", " "), (": ", " "), (" ", " ")]
)
def test_a_first_field_that_names_the_line_is_its_id(read, tmp_path, mark, inner):
    ids = [f"v{n % 100}" for n in range(len(CODES))]
    text = "".join(f"{name}{mark}{inner.join(x)}\n" for name, x in zip(ids, CODES, strict=True))
    corpus = read(text, "a.csv")
    assert (corpus.ids, list(corpus)) == (ids, CODES)
    parts = wl.stream_sequences(tmp_path / "a.csv", part_bytes=300).gathered()
    assert (parts.ids, list(parts)) == (ids, CODES)
    assert read(f"z{mark}D6\n", "b.csv", like=corpus.reading).ids == ["z"]


def test_the_first_field_can_be_asked_for_or_declined(read):
    assert list(read("x,a,b\ny,b\n", case="1")) == [["a", "b"], ["b"]]
    assert read("".join(f"v{n},a,b\nw{n},b\n" for n in range(9)), case="none")[0] == [
        "v0",
        "a",
        "b",
    ]


@pytest.mark.parametrize(
    "line",
    [
        '10.0.0.{0} - - [10/Oct/2020:13:55:{0:02} -0700] "GET /a HTTP/1.0" 200 {0}',
        "Dec 10 06:55:{0:02} host sshd[24{0}]: Invalid user from 10.0.0.{0}",
        "[   {0}.120012] usb 1-1: new device number {0}",
        "12865361{0:02}.450 {0} 10.0.0.8 TCP_MISS/200 507 GET /a",
        "081109 2036{0:02} 148 INFO dfs.DataNode: Receiving block blk_{0}",
        "2020-10-18 18:01:{0:02},978 INFO [main] app: Created task {0}",
    ],
)
def test_raw_log_lines_point_to_the_recipe(read, line):
    text = "\n".join(map(line.format, range(30)))
    with pytest.raises(wl.InputError, match=r"raw log lines.*docs/logs.md.*--format words"):
        read(text)
    assert len(read(text, format="words")) == 30


def test_a_template_miners_columns(read):
    log = "LineId,BlockId,Content,EventId,EventTemplate\n1,b1,got 5,E7,got <*>\n2,b1,done,E2,done\n"
    assert list(read(log)) == [["E7", "E2"]]
    assert list(read(log.replace("EventId", "Hash"))) == [["got <*>", "done"]]
    with pytest.raises(wl.InputError, match="no column for the activity"):
        read("case,event_id,what\n1,901,a\n1,902,b\n", "a.csv")


@pytest.mark.parametrize("mark", ",;|")
def test_a_stray_quote_is_named_but_a_comment_of_two_lines_is_read(read, mark):
    log = 'case,activity,time\n1,a,2024-01-01\n1,"b,2024-01-02\n2,5",2024-01-03\n'
    with pytest.raises(wl.InputError, match="line 3: a cell begins with a quotation mark"):
        read(log.replace(",", mark))
    log = 'case,activity,note\n1,a,"Hello\nthanks, Ann, Sales"\n1,b,x\n'
    assert list(read(log.replace(",", mark))) == [["a", "b"]]


def test_a_sheet_of_notes_is_passed_over(tmp_path):
    book = openpyxl.Workbook()
    book.active.title = "Read me"
    for row in [["name", "the surname"], ["language", "its origin"], ["made", "2024"]]:
        book.active.append(row)
    sheet = book.create_sheet("Sheet2")
    for row in [["name", "language"], ["Li", "zh"], ["Rossi", "it"], ["Chen", "zh"]]:
        sheet.append(row)
    book.save(tmp_path / "a.xlsx")
    assert wl.read_sequences(tmp_path / "a.xlsx", labelled=True).labels == ["zh", "it", "zh"]


def test_dask_reads_lists_and_an_index_as_pandas_does():
    column = dd.from_pandas(pd.Series(PATHS), npartitions=2)
    assert list(wl.stream_sequences(column)) == PATHS
    frame = pd.DataFrame({"case": [1, 2, 1], "activity": list("abc")}).set_index("case")
    assert wl.stream_sequences(dd.from_pandas(frame, 2)).gathered()[0] == ["a", "c"]


WORDS = ["".join(x) for x in itertools.product("abcdefghij", repeat=3)]


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("\n".join(" ".join(WORDS[i : i + 8]) for i in range(0, 800, 8)), "occurs only once"),
        ("case,activity\n" + "".join(f"{n},{'ab'[n % 2]}\n" for n in range(400)), "one event"),
        ("\n".join(f"{w[0]} , y , {w[1]}" for w in WORDS[:99]), "use --split ','"),
        ("\n".join(f"{n // 60}:{n % 60:02}:00 up" for n in range(400)), "symbols are times"),
        ("\n".join(f"{word}\t{n % 2}" for n, word in enumerate(WORDS[:200])), "first field"),
    ],
    ids=range(5),
)
def test_fit_refuses_what_cannot_have_been_meant(cli, tmp_path, text, cause):
    (tmp_path / "a.txt").write_text(text)
    error = cli("fit", "a.txt", "--order", 1).error
    assert cause in error
    assert "--keep-symbols" in error
    assert cli("fit", "a.txt", "--order", 1, "--keep-symbols", "-o", "m.wfa").status == 0
    assert cli("score", "m.wfa", "a.txt").status == 0
    (tmp_path / "few.txt").write_text("\n".join(text.split("\n")[:20]))
    assert cli("fit", "few.txt", "--order", 1).status == 0


@pytest.mark.parametrize("mark", [">", " -> ", "-"])
def test_a_mark_after_every_symbol(read, mark):
    assert list(read("".join(mark.join(path) + mark + "\n" for path in CODES))) == CODES


@pytest.mark.parametrize("lines", [["[C][=O]", "[N][C][C]"], ["[[a][]]", "[(b)]"]])
def test_brackets_that_are_no_lists_are_characters(read, lines):
    assert list(read("\n".join(lines))) == list(map(list, lines))


def test_one_odd_cell_does_not_hide_a_column_of_lists(read):
    def with_last(cell, others="['a', 'b']"):
        return read(as_table("id sequence", enumerate([*[others] * 20, cell])), "a.csv")

    assert list(with_last("NA"))[-2:] == [["a", "b"], []]
    assert list(with_last("log in", 'c("a", "b")'))[-2:] == [["a", "b"], ["log in"]]
    with pytest.raises(wl.InputError, match=r"line 22: .* is not a list"):
        with_last("['a', 'b")


def test_a_model_whose_symbols_hold_brackets_keeps_them(read):
    table = 'id,sequence\n1,"{a,b}"\n'
    assert read(table, "a.csv", like=read(table, "a.csv", split=",").reading)[0] == ["{a", "b}"]


def test_a_column_of_paths_needs_no_usual_name(read):
    cells = [" > ".join(path) for path in PATHS]
    assert list(read(as_table("customer touchpoints", enumerate(cells)), "a.csv")) == PATHS
    assert list(read("\n".join(["path", *cells]))) == PATHS
    with pytest.raises(wl.InputError, match="has no header"):
        read("".join(f"{cell},{n}\n" for n, cell in enumerate(cells)), "a.csv")


@pytest.mark.parametrize("names", [["m1", "m2", "m3"], [0, 1, 2]])
def test_row_names_have_no_name_in_the_header(read, names):
    rows = [path[:3] for path in PATHS if len(path) > 2]
    assert list(read(pd.DataFrame(rows, columns=names).to_csv(), "a.csv")) == rows


def test_quotation_marks_around_every_cell_are_dropped(read):
    assert list(read("\n".join(f'"{" > ".join(path)}"' for path in PATHS))) == PATHS
    rows = ([f"Session{n}", *path] for n, path in enumerate(PATHS))
    corpus = read("\n".join(",".join(f'"{cell}"' for cell in row) for row in rows), "a.csv")
    assert (list(corpus), corpus.ids[0]) == (PATHS, "Session0")
    assert list(read('"x","Email"\n', "b.csv", like=corpus.reading)) == [["Email"]]


def test_spmf_has_a_symbol_for_each_itemset(read):
    text = "@ITEM=1=tea\n1 12 -1 3 -1 -2\n<0> 3 -1 <5> 1 -1 -2\n"
    assert list(read(text)) == [["1 12", "3"], ["3", "1"]]
    assert read(text, split="words")[1] == ["1", "12", "-1", "3", "-1", "-2"]


@pytest.mark.parametrize(("mark", "inner"), [("\t", " "), (":", ","), (" ", " ")])
def test_line_numbers_are_ids_among_symbols_that_are_numbers(read, mark, inner):
    items = [[str(len(step)) for step in path] for path in PATHS]
    assert list(read("".join(f"{n}{mark}{inner.join(x)}\n" for n, x in enumerate(items)))) == items


def test_ids_of_returning_visitors_of_a_few_sessions_and_of_strings(read):
    assert list(read("".join(f"v{n // 3},{','.join(x)}\n" for n, x in enumerate(CODES)))) == CODES
    assert read("User1,h,c,c,p\nUser2,c,h,c,h,p,c\n").ids == ["User1", "User2"]
    strands = ["".join(x) * 4 for x in itertools.product("ACGT", repeat=3)]
    assert read("".join(f"s{n} {x}\n" for n, x in enumerate(strands)))[1] == list("AAC" * 4)


def test_a_name_may_have_its_surname_first(cli, read):
    names = [f"{word}, {word[::-1]}" for word in WORDS[:99]]
    assert read(as_table("name label", zip(names, itertools.cycle("xy"))), "a.csv")[0] == list(
        names[0]
    )
    assert cli("fit", "a.csv", "--order", 1).status == 0


def test_a_model_of_paths_reads_its_own_samples(cli, tmp_path):
    (tmp_path / "a.csv").write_text("path,count\na > b,900\na > c,100\n")
    cli("fit", "a.csv", "--order", 2, "-o", "m.wfa")
    cli("sample", "m.wfa", "-n", 20, "-o", "s.jsonl")
    assert ["a", "b"] in list(wl.load("m.wfa").read("s.jsonl"))


@pytest.mark.parametrize("mark", [",", ";", "|", "\t", "+"])
@pytest.mark.parametrize("steps", [("a", "b"), ("go", "stop"), ("log in", "log out")])
@pytest.mark.parametrize("is_table", [True, False])
def test_a_model_reads_its_own_samples_whatever_its_mark(cli, tmp_path, mark, steps, is_table):
    paths = [[steps[0]]] * 12 + [list(steps)] * 3
    lines = [mark.join(path) for path in paths * 20]
    text = as_table("id path", enumerate(lines)) if is_table else "\n".join(lines)
    (tmp_path / "a.txt").write_text(text)
    options = {"sequence": "path"} if is_table else {}
    model = wl.NGramModel(2).fit(wl.read_sequences(tmp_path / "a.txt", split=mark, **options))
    wl.save(model, tmp_path / "m.wfa")
    for name in ("s.csv", "s.tsv", "s.jsonl"):
        assert cli("sample", "m.wfa", "-n", 30, "-o", name).status == 0
        assert list(model.read(tmp_path / name)) == model.sample(30, random_state=0)


@pytest.mark.parametrize(
    "write",
    [
        " ".join,
        ",".join,
        " > ".join,
        lambda path: "".join(step[0] for step in path),
        lambda path: ",".join(f'"{step}"' for step in path),
        str,
    ],
)
def test_comments_above_lines_are_no_sequences(tmp_path, write):
    body = "".join(write(path) + "\n" for path in CODES[:9])
    plain, commented = tmp_path / "a.txt", tmp_path / "b.txt"
    plain.write_text(body)
    commented.write_text("# Exported on Monday, by hand\n#\n# one visit a line\n\n" + body)
    expected, corpus = wl.read_sequences(plain), wl.read_sequences(commented)
    assert (list(corpus), corpus.ids) == (list(expected), expected.ids)
    assert list(wl.stream_sequences(commented).gathered()) == list(expected)
    assert list(wl.read_sequences(plain, like=corpus.reading)) == list(expected)


@pytest.mark.parametrize("text", ["# a b\na b\nb a\n", "# x y\na # b\nb a\n", "#x y\na b\nb a\n"])
def test_a_hash_that_may_be_a_symbol_is_kept(read, text):
    assert list(read(text)) == [line.split() for line in text.splitlines()]


def test_a_model_that_was_trained_with_its_comments_still_reads_them(read):
    text = "# two visits\na b\nb a\n"
    assert len(read(text)) == 2
    assert len(read(text, like={"format": "words"})) == len(read(text, split="words")) == 3
