from pathlib import Path

import pandas as pd
import pytest

import wfalearn as wl
from wfalearn.tasks.tagging.conll import format_conllu

OLD_MODEL = Path(__file__).parents[2] / "models" / "1-tagger.wfa"
WORDS, TAGS = [["a"], ["#", "b"]], [["X"], ["Y", "Z"]]
PLUS = "# global.columns = ID FORM UPOS HEAD\n1\ta\tX\t0\n\n# id = 2\n1\t#\tY\t2\n2\tb\tZ\t0\n"
ROW = "{}\t{}\t_\t{}\t_\t_\t0\troot\t_\t_"


def read(path, content, **options):
    path.write_bytes(content.encode())
    return wl.read_tagged(path, **options)


@pytest.mark.parametrize(
    "content",
    [
        PLUS,
        "# global.columns = UPOS FORM ID\nX\ta\t1\n\n_\t#b\t1-2\nY\t#\t1\nZ\tb\t2\n",
        "# global.columns = FORM CONLL:NER LEMMA\n# id = 1\na\tX\ta\n\n#\tY\t#\nb\tZ\tb\n",
    ],
)
def test_conllu_plus_is_read_and_written_by_its_declared_columns(tmp_path, content):
    tagged = read(tmp_path / "a.conllup", content)
    assert tagged[:2] == (WORDS, TAGS)
    assert format_conllu(tagged, [["X"], ["Y", "Q"]]) == content.replace("Z", "Q")


def test_a_column_that_is_not_declared_is_named(tmp_path):
    assert read(tmp_path / "a.conllup", PLUS, label="HEAD").tags == [["0"], ["2", "0"]]
    with pytest.raises(wl.InputError, match="id, form, upos, head"):
        read(tmp_path / "a.conllup", PLUS, label="xpos")


def test_an_old_model_reads_as_it_was_trained(tmp_path):
    like = wl.load(OLD_MODEL).reading_
    assert read(tmp_path / "a.conllup", PLUS, like=like).tags == [["0"], ["2", "0"]]
    assert read(tmp_path / "a.txt", "e\u0301 X\n", like=like).words == [["e\u0301"]]


@pytest.mark.parametrize(("start", "end"), [("", "\n"), ("\ufeff", "\r\n")])
def test_nothing_but_the_tags_changes_in_conllu(tmp_path, start, end):
    forms = ["e\u0301", "\u3000", "10 000", "\u00a0", '"']
    rows = [ROW.format(n, form, "OLD") for n, form in enumerate(forms, 1)]
    content = start + end.join([*rows, "", "", "# the end "])
    tagged = read(tmp_path / "a.conllu", content)
    assert tagged.words == [["é", *forms[1:]]]
    assert format_conllu(tagged, [["NEW"] * 5]) == content.replace("OLD", "NEW")


@pytest.mark.parametrize("gap", ["\t", " "])
def test_a_wide_space_is_a_word_in_columns_too(tmp_path, gap):
    assert read(tmp_path / "a.txt", f"a{gap}X\n\u3000{gap}Y\n").words == [["a", "\u3000"]]


@pytest.mark.parametrize("suffix", ["xlsx", "parquet", "jsonl", "csv"])
@pytest.mark.parametrize(
    "columns",
    [
        {"sentence": [1, 2, 2], "word": ["a", "#", "b"], "tag": ["X", "Y", "Z"]},
        {"word": ["a", None, "#", "b"], "tag": ["X", None, "Y", "Z"]},
        {"id": [1, 2], "tokens": WORDS, "ner_tags": TAGS},
        {"text": ["a", "# b"], "tags": ["X", "Y Z"]},
    ],
)
def test_tags_are_read_from_any_table(tmp_path, suffix, columns):
    path, frame = tmp_path / f"a.{suffix}", pd.DataFrame(columns)
    if suffix == "xlsx":
        with pd.ExcelWriter(path) as book:
            pd.DataFrame({"Tags": ["by me"]}).to_excel(book, sheet_name="Read me", index=False)
            frame.to_excel(book, sheet_name="Data", index=False)
    elif suffix == "jsonl":
        frame.to_json(path, orient="records", lines=True)
    else:
        getattr(frame, f"to_{suffix}")(path, index=False)
    assert wl.read_tagged(path)[:2] == (WORDS, TAGS)


def test_a_row_of_words_that_are_also_names_is_no_header(tmp_path):
    words = read(tmp_path / "a.tsv", "a\tO\n" * 9 + "text\tLABEL\nb\tO\n").words
    assert words == [[*"a" * 9, "text", "b"]]


def test_a_model_remembers_its_columns_split_and_encoding(cli, tmp_path):
    (tmp_path / "a.csv").write_bytes("вид;фраза\nX Y;да\nY X;ад\n".encode("cp1251"))
    options = "--sequence", "фраза", "--label", "вид", "--split", "characters"
    cli("fit", "a.csv", "--task", "tag", "--encoding", "cp1251", *options)
    assert cli("predict", "a.wfa", "a.csv").out == "д\tX\nа\tY\n\nа\tY\nд\tX\n\n"


def test_a_sentence_with_too_few_tags_names_its_line(tmp_path):
    with pytest.raises(wl.InputError, match="line 3: there are 2 words but 1 tags"):
        read(tmp_path / "a.csv", "text,tags\na b,X Y\nc d,X\n")


def test_the_numbers_of_sentences_are_not_taken_for_words(tmp_path):
    with pytest.raises(wl.InputError, match="no column of words"):
        read(tmp_path / "a.csv", "sentence,tag\n1,X\n1,Y\n")
