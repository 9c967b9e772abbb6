"""Every line of a table is a sample or is listed, and every value is what its writer meant."""

import gzip
import json

import duckdb
import numpy as np
import openpyxl
import pytest

from retentia.shared.data.tasks.split import split
from retentia.shared.errors import InputError
from retentia.shared.spec.data import DataOptions
from support.data import labels_of, read_source, write_table

HEADER, ROWS = "size,town,label", [f"{row * 7 % 11}.5,{'xy'[row % 2]},{'ab'[row // 6]}" for row in range(12)]
SIZES = [row * 7 % 11 + 0.5 for row in range(12)]


@pytest.fixture
def read(tmp_path):
    def read_lines(lines, name="table.csv", **options):
        (tmp_path / name).write_text("\n".join(lines) + "\n")
        return read_source(tmp_path / name, **options)

    return read_lines


def features(data):
    return {column.name: column.kind for column in data.tables[0].features}


@pytest.mark.parametrize("cell", ["#N/A", "#DIV/0!"])
def test_a_row_that_starts_with_a_hash_is_a_sample(read, cell):
    data = read([HEADER, *ROWS, f"{cell},x,b"])
    np.testing.assert_array_equal(data.x[:, 1], [*SIZES, np.nan])


@pytest.mark.parametrize(
    ("place", "line"), [(7, HEADER), (7, "SIZE,Town,Label"), (13, "Source: our own survey,,"), (13, "* provisional")]
)
def test_a_repeated_header_or_a_footnote_is_listed_with_its_line(read, place, line):
    lines = [HEADER, *ROWS]
    data = read([*lines[:place], line, *lines[place:]])
    assert (data.x[:, 1].tolist(), data.classes) == (SIZES, ["a", "b"])
    assert [f"line {place + 1}" in one.path for one in data.skipped] == [True]


def test_a_ragged_row_is_named_by_its_line(read):
    data = read([HEADER, *ROWS[:4], "1,5,x,a", *ROWS[4:]])
    assert data.x[:, 1].tolist() == SIZES and "line 6" in data.skipped[0].path


@pytest.mark.parametrize("name", ["", "Unnamed: 0", "index"])
@pytest.mark.parametrize("numbers", [range(24), [row * row for row in range(24)]])
def test_a_saved_index_is_no_feature(read, name, numbers):
    data = read([f"{name},{HEADER}", *(f"{number},{row}" for number, row in zip(numbers, ROWS * 2, strict=True))])
    assert features(data) == {"size": "number", "town": "category"}


@pytest.mark.parametrize("classes", [["EU", "NA", "SA"], ["+", "-"]])
def test_classes_that_look_like_missing_values_are_kept(read, classes):
    data = read(["size,label", *(f"{size},{classes[at % len(classes)]}" for at, size in enumerate(SIZES))])
    assert sorted(data.classes) == classes and (data.y >= 0).all()


def test_na_among_words_is_no_label_and_the_other_reading_is_offered(read):
    lines = [HEADER, *ROWS, "1,x,NA"]
    data = read(lines)
    assert (data.classes, data.y[-1]) == (["a", "b"], -1)
    assert read(lines, columns=data.readings[0].other["data.columns"]).classes == ["a", "b", "NA"]


def test_a_point_that_may_group_thousands_is_asked_about(read):
    lines = ["visits;label", "8.883;a", "687;b", "12.040;a", "95;b"]
    with pytest.raises(InputError, match=r"data\.decimal.*8\.883"):
        read(lines)
    assert read(lines, decimal=",").x[:, 1].tolist() == [8883, 687, 12040, 95]
    assert read(lines, decimal=".").x[:, 1].tolist() == [8.883, 687, 12.04, 95]


@pytest.mark.parametrize(
    "periods",
    [
        ["Nov-23", "Dec-23", "Jan-24", "Feb-24"],
        ["July", "Aug", "Sept", "Oct"],
        ["Q3 2023", "Q4 2023", "Q1 2024", "Q2 2024"],
        ["November 2023", "December 2023", "April 2024", "May 2024"],
    ],
)
def test_periods_come_in_the_calendars_order_even_with_a_blank(read, periods):
    cells = [*(sorted(periods) * 3)[:11], ""]
    data = read([f"when,{HEADER}", *(f"{c},{row}" for c, row in zip(cells, ROWS, strict=True))], task_column="when")
    assert data.domains == periods


@pytest.mark.parametrize(
    ("form", "offset"), [("1970-01-{:02} 12:00:00 UTC", -0.5), ("{} kg", 0), ("{}.25kg", 0.25), ("{} °C", 0)]
)
def test_timestamps_and_numbers_with_a_unit(read, form, offset):
    numbers = [*range(1, 29)] * 2
    data = read(["value,label", *(f"{form.format(number)},{'ab'[number % 2]}" for number in numbers)])
    assert data.x[:, 1].tolist() == [number + offset for number in numbers]


def test_other_formats_give_the_same_samples(read, tmp_path):
    plain = read([HEADER, *ROWS])
    (tmp_path / "table.csv.gz").write_bytes(gzip.compress((tmp_path / "table.csv").read_bytes()))
    records = (dict(zip(HEADER.split(","), row.split(","), strict=True)) for row in ROWS)
    for data in (read_source(tmp_path / "table.csv.gz"), read(map(json.dumps, records), "table.jsonl")):
        assert (data.x.tolist(), labels_of(data)) == (plain.x.tolist(), labels_of(plain))
    duckdb.sql(f"COPY (FROM '{tmp_path}/table.csv') TO '{tmp_path}/parts' (FORMAT parquet, PARTITION_BY label)")
    parts = read_source(tmp_path / "parts")
    assert (parts.x.tolist(), parts.y.tolist(), parts.classes) == (plain.x.tolist(), plain.y.tolist(), ["a", "b"])


def test_train_beside_test_is_a_split_and_a_test_file_with_no_labels_is_left_out(tmp_path):
    write_table(tmp_path / "set/train.csv", rows=30)
    test = write_table(tmp_path / "set/test.csv", rows=9)
    data = read_source(tmp_path / "set")
    assert (data.is_test.tolist(), data.domains) == ([False] * 30 + [True] * 9, [])
    test.write_text("\n".join(line.rpartition(",")[0] for line in test.read_text().splitlines()))
    data = read_source(tmp_path / "set")
    assert (len(data.y), data.is_test.any(), data.classes) == (30, False, ["No", "Yes"])
    assert [one.path for one in data.skipped] == ["test.csv"]


def test_a_guessed_label_and_a_feature_that_tells_it_are_warned_of(read):
    rng = np.random.default_rng(0)
    rows = [f"{rng.normal():.3f},{y + rng.normal(0, 0.01):.3f},{'ab'[y]}" for y in rng.integers(2, size=100)]
    guessed, telling = split(read(["noise,refund,kind", *rows]), DataOptions(tasks=1)).warnings
    assert "guessed to be the last column, 'kind'" in guessed and "read off 'refund'." in telling
    honest = read(["noise,refund,kind", *rows], label="kind", columns={"refund": "ignored"})
    assert split(honest, DataOptions(tasks=1)).warnings == []


def test_classes_that_look_like_one_are_warned_of(read):
    data = read([HEADER, *ROWS, "1,x,a.", "2,x,ｂ"])
    assert any("'a' and 'a.', 'b' and 'ｂ'" in text for text in split(data, DataOptions(tasks=1)).warnings)


def test_a_sheet_of_notes_is_passed_over(tmp_path):
    workbook = openpyxl.Workbook()
    workbook.active.append(["Read me first"])
    sheet = workbook.create_sheet("Data")
    for line in (HEADER, *ROWS):
        sheet.append(line.split(","))
    workbook.save(tmp_path / "table.xlsx")
    assert read_source(tmp_path / "table.xlsx").x[:, 1].tolist() == SIZES
