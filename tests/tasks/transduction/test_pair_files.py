import unicodedata
from pathlib import Path

import pandas as pd
import pytest

import wfalearn as wl
from wfalearn.tasks.transduction.files import read_lexicon

OLD_MODEL = Path(__file__).parents[2] / "models" / "1-transducer.wfa"
READ = [("read", "R IY D"), ("read", "R EH D"), ("ox", "AA K S")]


def pairs_of(path, content=None, **options):
    if content is not None:
        path.write_bytes(content.encode())
    inputs, outputs = wl.read_pairs(path, **options)
    return [("".join(x), " ".join(y)) for x, y in zip(inputs, outputs, strict=True)]


@pytest.mark.parametrize(
    "content",
    [
        ";;; A list, free; to use\nread  R IY D\nread(1)  R EH D\nox  AA K S\n",
        "# my words\nread R IY D\nread(2) R EH D # past tense\nox AA K S\n",
        "# my words\nread\tR IY D\nread\tR EH D\nox\tAA K S\n",
        "read 1.0\tR IY D\nread 0.25\tR EH D\nox 1\tAA K S\n",
        "read 1.0 R IY D #1\nread 5e-05 R EH D\nox 1.0 AA K S\n",
        "read 1 0.2 1.1 0.9 R IY D\nread 0.5 0.2 1.0 1.0 R EH D\nox 1.0 0.3 2.1 0.8 AA K S\n",
        "read\t0.99\t0.2\t1.1\t0.9\tR IY D\nread\t0.5\tR EH D\nox\t1\t1\t1\t1\tAA K S\n",
    ],
)
def test_a_dictionary_gives_only_words_and_phones(tmp_path, content):
    assert pairs_of(tmp_path / "a.txt", content) == READ
    like = wl.read_pairs(tmp_path / "a.txt").inputs.reading
    assert like.format == "dictionary"
    inputs = wl.read_pairs(tmp_path / "a.txt", labelled=False, like=like).inputs
    assert list(map("".join, inputs)) == ["read", "read", "ox"]


def test_some_entries_of_a_dictionary_may_have_no_probability(tmp_path):
    assert pairs_of(tmp_path / "a.dict", "read\t0.9\tR IY D\nread\tR EH D\nox\tAA K S\n") == READ


@pytest.mark.parametrize(
    "pairs",
    [
        [("ab", "a # b"), ("ba", "b a")],
        [("f(1)", "o n e"), ("g(2)", "t w o")],
        [("eu", "2 x"), ("un", "1 n")],
        [("#", "h a sh"), ('"a', "k w")],
        [("a,b,c", "x,y z"), ("d,e,f", "u,v w")],
    ],
)
def test_what_only_looks_like_markup_is_kept(tmp_path, pairs):
    assert pairs_of(tmp_path / "a.tsv", "".join(f"{x}\t{y}\n" for x, y in pairs)) == pairs


def test_punctuation_is_a_word_in_cmudict(tmp_path):
    content = ";;; # CMUdict\n#HASH  HH AE SH\n;SEMI  S EH M\n"
    assert pairs_of(tmp_path / "a", content) == [("#HASH", "HH AE SH"), (";SEMI", "S EH M")]


def test_nothing_is_left_out_if_asked_or_for_an_old_model(tmp_path):
    path, kept = tmp_path / "a.txt", [("e\u0301", "1.0 E Y"), ("e\u0301(1)", "0.5 E H")]
    path.write_text("".join(f"{x} {y}\n" for x, y in kept))
    assert pairs_of(path) == [("é", "E Y"), ("é", "E H")]
    assert pairs_of(path, format="pairs") == [(unicodedata.normalize("NFC", x), y) for x, y in kept]
    assert pairs_of(path, like=wl.load(OLD_MODEL).reading_, split="characters,words") == kept


def test_a_quoted_cell_may_have_several_lines_but_may_not_swallow_rows(tmp_path):
    path = tmp_path / "a.csv"
    assert pairs_of(path, 'input,output\n"a\nb",c\nd,e\n') == [("a\nb", "c"), ("d", "e")]
    with pytest.raises(wl.InputError, match=r"line 3: .* not closed"):
        pairs_of(path, 'input,output\na,b\n",q\nc,d\n",q\n')


@pytest.mark.parametrize("suffix", ["xlsx", "parquet", "jsonl"])
def test_pairs_and_lexicons_are_read_from_any_table(tmp_path, suffix):
    path = tmp_path / f"a.{suffix}"
    words, phones = zip(*READ, strict=True)
    frame = pd.DataFrame({"count": [3, 2, 1], "phones": phones, "word": words})
    if suffix == "xlsx":
        with pd.ExcelWriter(path) as book:
            pd.DataFrame({"Word list": ["by me"]}).to_excel(book, sheet_name="Read me", index=False)
            frame.to_excel(book, sheet_name="Data", index=False)
    elif suffix == "parquet":
        frame.assign(phones=frame.phones.str.split()).to_parquet(path)
    else:
        frame.to_json(path, orient="records", lines=True)
    assert pairs_of(path) == READ
    assert read_lexicon(path, {"split": "words"})["R", "EH", "D"] == 2


def test_a_sheet_needs_no_header(tmp_path):
    with pd.ExcelWriter(tmp_path / "a.xlsx") as book:
        for name, rows in ("one", READ[::-1]), ("two", READ):
            pd.DataFrame(rows).to_excel(book, sheet_name=name, index=False, header=False)
    assert pairs_of(tmp_path / "a.xlsx", sheet="two") == READ
    with pytest.raises(wl.InputError, match="--sheet"):
        wl.read_pairs(tmp_path / "a.xlsx")


def test_any_listed_output_is_right_and_the_nearest_counts(cli, tmp_path):
    words = [a + b + c for a in "abc" for b in "abc" for c in "abc"]
    rows = "".join(f"{word}\t{'-'.join(word.upper())}\n" for word in words)
    (tmp_path / "a.tsv").write_text(rows)
    options = "--task", "transduce", "--effort", "quick", "--split", "characters,-"
    cli("fit", "a.tsv", *options)
    (tmp_path / "b.tsv").write_text("abc\tC-C\ncab\tB-B-B-B-B\nabc\tA-B-C\ncab\tC-A\n")
    assert cli("predict", "a.wfa", "b.tsv").rows[0]["output"] == "A-B-C"
    assert [row["value"] for row in cli("evaluate", "a.wfa", "b.tsv").rows] == ["0.5", "0.2"]


def test_a_table_that_has_lost_a_column_is_refused(tmp_path):
    with pytest.raises(wl.InputError, match="no column for the inputs"):
        pairs_of(tmp_path / "a.csv", "pronunciation\no k s\nb i\n")


def test_inputs_end_at_the_first_space_if_they_did_in_training(tmp_path):
    (tmp_path / "a.txt").write_text("ox o k s\nbe b i\n")
    like = wl.read_pairs(tmp_path / "a.txt").inputs.reading
    inputs = wl.read_pairs(tmp_path / "a.txt", labelled=False, like=like).inputs
    assert list(inputs) == [list("ox"), list("be")]
