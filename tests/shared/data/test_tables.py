from datetime import date

import duckdb
import numpy as np
import openpyxl
import pytest

from retentia.shared.data.dataset import UNLABELLED
from retentia.shared.data.tables.encoding import MAX_CATEGORIES, cells_of, fit_encoding
from retentia.shared.data.tables.paper_tables import PAPER_TABLES
from retentia.shared.data.tables.reader import read_tables
from retentia.shared.data.tasks.split import split
from retentia.shared.errors import InputError
from retentia.shared.spec.data import DataOptions
from support.data import write_table, write_unlike_tables

CLEAN = "price,town,sold\n1.5,Köln,Yes\n20,Graz,No\n1234.25,Köln,No\n-4,Graz,Yes\n"


def read(tmp_path, content, name="table.csv", **options):
    (tmp_path / name).write_bytes(content if isinstance(content, bytes) else content.encode())
    return read_tables([tmp_path / name], DataOptions(**options))


def column(tmp_path, cells, name="value", **options):
    """Reads the cells as a table's first column."""
    lines = [f"{cell};{'ab'[row % 2]};{row % 2}" for row, cell in enumerate(cells)]
    data = read(tmp_path, "\n".join([f"{name};other;label", *lines]), **options)
    return data.tables[0].columns[0], data.x[:, 1].tolist()


@pytest.mark.parametrize(
    ("content", "options"),
    [
        (CLEAN, {}),
        (CLEAN.replace(",", ";"), {}),
        ("Sales,,\n,,\n" + CLEAN, {}),
        ("Item,Item,Outcome\n" + CLEAN, {"skip_rows": 1}),
        (CLEAN.replace("\n20", "\n   \n20"), {}),
        (CLEAN + "Total,,\n", {}),
        (CLEAN.replace("1.5", "１．５"), {}),
        (CLEAN.replace(",", "\t"), {}),
        (CLEAN.replace(",", ", "), {}),
        ("\ufeff" + CLEAN.replace("\n", "\r\n"), {}),
        ("Sales report\n\n" + CLEAN, {}),
        (CLEAN.replace("No\n", "No\n\n,,\n"), {}),
        (CLEAN.replace("\n", ",\n"), {}),
        (CLEAN.replace("-4,Graz,Yes", "-4,GRAZ,yes"), {}),
        (CLEAN.replace("1234.25", '"$1,234.25"'), {}),
        (CLEAN.replace(",", ";").replace(".", ",").replace("1234", "1.234"), {"decimal": ","}),
        (CLEAN.encode("latin-1"), {"encoding": "latin-1"}),
        (CLEAN.encode("utf-16"), {"encoding": "utf-16"}),
        (CLEAN.encode("utf-16"), {}),
    ],
)
def test_a_table_as_people_save_it_reads_like_the_clean_one(tmp_path, content, options):
    data = read(tmp_path, content, **options)
    assert (data.classes, data.y.tolist()) == (["No", "Yes"], [1, 0, 0, 1])
    assert [cells_of(data.tables, data.x[row]) for row in range(4)] == [
        ["1.5", "Köln"],
        ["20", "Graz"],
        ["1234.25", "Köln"],
        ["-4", "Graz"],
    ]


def test_parquet_and_a_name_that_looks_like_a_pattern(tmp_path):
    clean = read(tmp_path, CLEAN, name="sales [1].csv")
    duckdb.sql("SELECT 1.5 a, 'x' b UNION ALL SELECT 2, 'y'").write_parquet(str(tmp_path / "t.parquet"))
    assert len(clean.y) == 4
    assert read_tables([tmp_path / "t.parquet"], DataOptions()).x[:, 1].tolist() == [1.5, 2]


@pytest.mark.parametrize(
    ("cells", "field"),
    [
        (["1,5", "2,5", "3"], "data.decimal"),
        (["1,234", "5,678", "12"], "data.decimal"),
        (["01/02/2024", "03/04/2024"], "data.day_first"),
        ([*range(0, 90, 3), "about 7"], "data.columns"),
    ],
)
def test_an_ambiguous_column_is_never_guessed(tmp_path, cells, field):
    with pytest.raises(InputError, match=f"{field}: column 'value'"):
        column(tmp_path, cells)


def test_the_wrong_encoding_is_named(tmp_path):
    with pytest.raises(InputError, match=r"data\.encoding"):
        read(tmp_path, CLEAN.encode("latin-1"))


def test_blank_cells_leave_a_column_numeric(tmp_path):
    kind, values = column(tmp_path, ["1", " ", "?", "N/A", "5"])
    assert kind.kind == "number"
    np.testing.assert_equal(values, [1, np.nan, np.nan, np.nan, 5])


@pytest.mark.parametrize(
    "cells",
    [
        ["1970-01-02", "1970-01-31T12:00:00"],
        ["02.01.1970", "31.01.1970 12:00"],
        ["1/2/1970", "1/31/1970 12:00 PM"],
        ["2 Jan 1970", "January 31, 1970 12:00"],
    ],
)
def test_dates_become_days(tmp_path, cells):
    assert column(tmp_path, cells)[1] == [1, 30.5]


@pytest.mark.parametrize(
    ("name", "cells", "kind"),
    [
        ("code", [f"X-{row}" for row in range(40)], "ignored"),
        ("row", range(1, 41), "ignored"),
        ("CustomerId", range(1000, 5000, 100), "ignored"),
        ("paid", range(1000, 5000, 100), "number"),
        ("rooms", ["1", "2", "3+"] * 9, "category"),
    ],
)
def test_identifiers_are_left_out_and_nothing_else(tmp_path, name, cells, kind):
    assert column(tmp_path, cells, name)[0].kind == kind


def test_label_task_column_and_types_can_be_chosen_in_any_case(tmp_path):
    options = DataOptions(label="Colour", task_column="REGION", columns={"N0_1": "ignored"})
    data = read_tables([write_table(tmp_path / "t.csv")], options)
    assert (data.classes, data.domains) == (["blue", "green", "red"], ["N", "S"])
    assert [c.kind for c in data.tables[0].columns] == ["number", "ignored", "label", "ignored", "category"]
    with pytest.raises(InputError, match=r"Did you mean colour\?"):
        read_tables([tmp_path / "t.csv"], DataOptions(label="color"))


def test_a_row_with_no_label_is_kept_unlabelled(tmp_path):
    assert read(tmp_path, CLEAN + "7,Graz,\n").y[-1] == UNLABELLED


def test_files_with_the_same_columns_are_one_table_and_others_are_not(tmp_path):
    alike = read_tables([write_table(tmp_path / f"{year}.csv") for year in (2023, 2024)], DataOptions())
    assert (len(alike.tables), alike.domains, alike.classes) == (1, ["2023", "2024"], ["No", "Yes"])
    unlike = read_tables(sorted(write_unlike_tables(tmp_path / "unlike", 2).iterdir()), DataOptions())
    assert (len(unlike.tables), unlike.classes) == (2, ["table0: No", "table0: Yes", "table1: No", "table1: Yes"])


def test_the_papers_tables_come_in_the_papers_order(tmp_path):
    files = [write_table(tmp_path / name.title(), seed=seed) for seed, name in enumerate(PAPER_TABLES)]
    domains = read_tables(sorted(files), DataOptions()).domains
    assert domains == ["Telco churn", "Bank marketing", "Adult income", "Online shoppers", "Bank churn"]


def test_statistics_come_from_the_training_rows_alone(tmp_path):
    data = read(tmp_path, "n,constant,c,y\n1,7,a,p\n3,7,a,q\n,7,b,p\n1000,8,new,q\n")
    rows = fit_encoding(data, train=[np.array([0, 1, 2])]).apply(data.x)
    assert rows[:, 1:].tolist() == [[-1, 0, 0], [1, 0, 0], [0, 0, 1], [998, 0, 2]]


def test_a_category_with_thousands_of_values_stays_narrow(tmp_path):
    data = read(tmp_path, "name,y\n" + "".join(f"name{row % 3000},{row % 2}\n" for row in range(6000)))
    assert len(fit_encoding(data, [np.arange(6000)]).slot_table) == 1 + MAX_CATEGORIES + 1


def workbook(tmp_path, **sheets):
    book = openpyxl.Workbook()
    for name, rows in sheets.items():
        sheet = book.create_sheet(name)
        for row in rows:
            sheet.append(row)
    book.save(tmp_path / "book.XLSX")
    return [tmp_path / "book.XLSX"]


def test_a_workbook_with_a_title_keeps_its_numbers_dates_and_class_names(tmp_path):
    rows = [[price, date(1970, 1, day), day % 2] for day, price in enumerate([1.5, 20, None, -4], 1)]
    data = read_tables(workbook(tmp_path, Sales=[["Sales"], [], ["price", "day", "sold"], *rows]), DataOptions())
    assert [column.name for column in data.tables[0].columns] == ["price", "day", "sold"]
    np.testing.assert_array_equal(data.x[:, 1:].T, [[1.5, 20, np.nan, -4], [0, 1, 2, 3]])
    assert data.classes == ["0", "1"]


def test_a_workbook_with_several_sheets_asks_which(tmp_path):
    rows = [["n", "y"], [1, "a"], [2, "b"]]
    files = workbook(tmp_path, First=rows, Second=rows + rows[1:])
    with pytest.raises(InputError, match=r"data\.sheet: .* First, Second"):
        read_tables(files, DataOptions())
    assert len(read_tables(files, DataOptions(sheet="second")).y) == 4


def test_a_table_with_no_label_column_is_read_unlabelled_and_says_so(tmp_path):
    text = "height,age\n" + "".join(f"{row / 7},{20 + row % 40}\n" for row in range(200))
    data = read(tmp_path, text)
    assert (data.classes, len(data.tables[0].features)) == ([], 2)
    assert "Read with no labels, since column 'age'" in data.notes[0]
    assert len(read(tmp_path, text, label="age").classes) == 40
    assert read(tmp_path, CLEAN, label="None").classes == []


def test_a_column_called_label_is_the_label_wherever_it_stands(tmp_path):
    assert read(tmp_path, "Label,n,town\na,1,x\nb,2,y\na,3,x\nb,4,y\n").classes == ["a", "b"]


@pytest.mark.parametrize("values", [["jan", "feb", "Apr", "December"], ["28/12/2023", "13/01/2024", "02/02/2024"]])
def test_tasks_by_month_or_date_come_in_the_calendars_order(tmp_path, values):
    text = "n,when,y\n" + "".join(f"{row},{value},{row % 2}\n" for row, value in enumerate(values[::-1] * 4))
    data = read(tmp_path, text, task_column="when")
    assert data.domains == values
    assert data.domains[data.domain[0]] == values[-1]


def test_tasks_by_time_are_consecutive_periods_and_the_time_is_no_feature(tmp_path):
    days = np.random.default_rng(0).permutation(np.repeat(np.arange(1, 13), 2))
    text = "day,n,y\n" + "".join(f"2024-03-{day:02},{day},{row % 2}\n" for row, day in enumerate(days)) + ",0,1\n"
    options = {"time_column": "Day", "tasks": 3}
    sequence = split(data := read(tmp_path, text, **options), DataOptions(**options))
    assert [column.name for column in data.tables[0].features] == ["n"]
    assert sequence.tasks[1].name == "2024-03-05 to 2024-03-08"
    assert set(data.x[np.concatenate([sequence.tasks[1].train, sequence.tasks[1].test]), 1]) == {5, 6, 7, 8}
    assert sequence.warnings == ["1 rows have no time, and are left out."]
