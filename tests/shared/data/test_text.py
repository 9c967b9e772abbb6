"""Reading texts and vectors, as users save them."""

import duckdb
import numpy as np
import pytest

from retentia.shared.data.reading import read_path
from retentia.shared.data.tasks.known_samples import KnownSamples, SourceSamples
from retentia.shared.data.tasks.split import split
from retentia.shared.errors import InputError
from retentia.shared.paths import DataPaths
from retentia.shared.spec.data import DataOptions
from support.text import tickets, write_rows

AWKWARD = [
    'She said "no, never", and left.',
    "Note: two\nlines; and a | bar",
    "#help: 我的卡在哪里，什么时候到？",
    "أين بطاقتي من فضلكم الآن؟",
    "'tis my card, isn't it'",
    "Total",
]


def read(path, **options):
    return read_path(DataOptions(source=str(path), **options), DataPaths(cache=path.parent / "cache"), lambda _: None)


def written(path, content):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(content.encode())
    return path


def labels(data):
    return [data.label(index) for index in range(len(data.y))]


@pytest.mark.parametrize("dialect", [{}, {"delimiter": ";"}, {"delimiter": "\t"}, {"quoting": 1}])
def test_any_text_is_read_as_written_with_a_label_or_none(tmp_path, dialect):
    rows = [{"Body": text, "Kind": kind} for text, kind in zip(AWKWARD, ["a", "", "", "b", "a", ""], strict=True)]
    data = read(write_rows(tmp_path / "rows.csv", rows, **dialect))
    assert (data.modality, data.x[:, 0].tolist(), data.skipped, data.notes) == ("text", AWKWARD, [], [])
    assert labels(data) == ["a", "unlabelled", "unlabelled", "b", "a", "unlabelled"]
    assert data.ids.tolist() == list("123456")


FIRST, SECOND = "Where is my card, please?", "Hello, I want a loan, now"


@pytest.mark.parametrize(
    ("name", "content", "classes"),
    [
        ("lines.txt", f"{FIRST}\n\n{SECOND}\n", []),
        ("lone.csv", f'text\n"{FIRST}"\n{SECOND}\n', []),
        ("bare.txt", f"card\t{FIRST}\nloan\t{SECOND}\n", ["card", "loan"]),
        ("title.csv", f'Tickets of May\n\nText;Intent\n"{FIRST}";card\n;\n{SECOND};loan\n', ["card", "loan"]),
        ("rows.jsonl", f'{{"text": "{FIRST}", "label": 0}}\n{{"text": "{SECOND}", "label": 1}}\n', ["0", "1"]),
    ],
)
def test_a_lone_column_no_header_and_a_title_lose_no_text(tmp_path, name, content, classes):
    data = read(written(tmp_path / name, content))
    assert (data.x[:, 0].tolist(), data.classes) == ([FIRST, SECOND], classes)


def test_a_header_may_be_a_question_and_a_text_one_word(tmp_path):
    rows = "".join(
        f"{word},{'greet' if word[0] == 'h' else 'leave'}\n" for word in ["hi", "hello", "hey", "bye", "ciao"]
    )
    data = read(written(tmp_path / "rows.csv", f"What did they say first?,Team\n{rows}"), modality="text")
    assert (data.x[0, 0], data.classes) == ("hi", ["greet", "leave"])


def test_a_stray_quote_among_tabs_swallows_no_row(tmp_path):
    data = read(written(tmp_path / "rows.tsv", f'text\tlabel\n"{FIRST}\ta\n{SECOND}\tb\nand one more text\ta\n'))
    assert data.x[:, 0].tolist() == [f'"{FIRST}', SECOND, "and one more text"]


def test_a_key_gives_the_ids_and_an_empty_text_is_listed_by_its_line(tmp_path):
    rows = tickets(["card", "loan"], 2)
    rows[1]["text"] = " "
    data = read(write_rows(tmp_path / "rows.csv", rows))
    assert (data.ids.tolist(), labels(data)) == (["T0-0", "T0-2", "T0-3"], ["card", "loan", "loan"])
    assert [(one.path, one.reason) for one in data.skipped] == [("rows.csv, line 3", "is an empty text")]


def test_two_columns_of_texts_need_a_choice(tmp_path):
    rows = [{"subject": row["text"], "body": row["text"] * 2, "label": row["topic"]} for row in tickets(["app"], 3)]
    with pytest.raises(InputError, match="'subject', 'body' all hold texts") as error:
        read(file := write_rows(tmp_path / "rows.csv", rows), modality="text")
    assert [choice.set for choice in error.value.problems[0].choices] == [{"data.text": c} for c in ("subject", "body")]
    assert read(file, text="BODY").x[0, 0] == rows[0]["body"]


def test_a_table_says_that_it_leaves_out_a_text_which_is_no_id_but_for_a_run_that_began_so(tmp_path):
    rows = [
        {"note": row["text"], "sum": n % 7, "label": row["topic"]} for n, row in enumerate(tickets(["app", "cash"], 15))
    ]
    data = read(file := write_rows(tmp_path / "rows.csv", rows))
    (warning,) = (reading for reading in data.readings if reading.warns)
    assert data.modality == "tables" and "'note' holds texts, and is left out" in warning.text
    assert data.ids.tolist()[:2] == ["1", "2"] and read(file, text=warning.other["data.text"]).modality == "text"
    former = [row["note"] for row in rows]
    known = KnownSamples(reads=[SourceSamples(source="rows.csv", ids=former)])
    assert known.take(0, "rows.csv", data, only_new=False).ids.tolist() == former


def test_folders_of_text_files_give_classes_and_a_test_set(tmp_path):
    names = ["train/card/1.txt", "train/loan/2.TXT", "train/unlabelled/3.txt", "test/card/4.txt", "test/loan/5.txt"]
    for name, text in zip(names, AWKWARD, strict=False):
        written(tmp_path / "mail" / "all" / name, text)
    written(tmp_path / "mail" / "all" / "train" / "loan" / "empty.txt", "\n")
    written(tmp_path / "mail" / "README.txt", "About, these")
    data = read(tmp_path / "mail")
    assert dict(zip(data.ids.tolist(), data.x[:, 0].tolist(), strict=True)) == {
        f"all/{name}": text for name, text in zip(names, AWKWARD, strict=False)
    }
    assert (labels(data), data.is_test.tolist()) == (["card", "loan"] * 2 + ["unlabelled"], [True] * 2 + [False] * 3)
    assert {one.reason for one in data.skipped} == {"is an empty text", "not a sample"}


def test_a_text_is_held_out_with_its_copy_in_another_case(tmp_path):
    rows = tickets(["card", "loan"], 20)
    rows += [row | {"text": row["text"].upper(), "ticket": f"C{row['ticket']}"} for row in rows]
    (task,) = split(read(write_rows(tmp_path / "rows.csv", rows)), DataOptions(tasks=1)).tasks
    assert len(task.test) and not set(task.test % 40) & set(task.train % 40)


def test_vectors_come_alike_from_arrays_and_from_parquet(tmp_path):
    x, ids, names = np.arange(1, 13, dtype=np.float32).reshape(4, 3) / 7, ["k1", "k2", "k3", "k4"], list("abab")
    np.savez(tmp_path / "own.npz", embeddings=x, labels=names, ids=ids)
    np.save(tmp_path / "own.npy", x)
    query = "SELECT unnest($ids) AS id, unnest($x::FLOAT[][]) AS embedding, unnest($names) AS label"
    duckdb.sql(query, params={"ids": ids, "x": x.tolist(), "names": names}).write_parquet(str(tmp_path / "own.parquet"))
    for data in map(read, (tmp_path / "own.npz", tmp_path / "own.parquet")):
        assert (data.modality, data.ids.tolist(), labels(data)) == ("vectors", ids, names) and (data.x == x).all()
    assert (read(tmp_path / "own.npy").x == x).all()


@pytest.mark.parametrize(
    ("vector", "fault"),
    [("[1, 2]", "has 2 numbers, where 3 are"), ("[1, NaN, 2]", "holds NaN"), ("[0, 0, 0]", "is all zeros")],
)
def test_a_bad_vector_is_refused_by_its_row(tmp_path, vector, fault):
    lines = [f'{{"v": {one}}}\n' for one in ("[1, 2, 3]", vector, "[3, 2, 1]")]
    with pytest.raises(InputError, match=f"own.jsonl, line 2 {fault}"):
        read(written(tmp_path / "own.jsonl", "".join(lines)))
