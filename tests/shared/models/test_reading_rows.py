"""Rows by a remembered schema: in batches and in requests, from files and from memory."""

import json
from datetime import date, timedelta

import duckdb
import numpy as np
import openpyxl
import pandas as pd
import pytest
import torch

from retentia.shared.data.tables.encoding import widened
from retentia.shared.errors import InputError
from retentia.shared.models.lifecycle import header_for
from retentia.worker.engine.augment.rows import RowViews
from retentia.worker.engine.learning.learner import rebuilt
from retentia.worker.engine.methods.vectors import flatten
from support.models import customers, without, write_rows

ROW = {"a": 0, "site": "north", "promo": 3, "day": "2024-04-03", "mass": "5 kg"}


@pytest.fixture
def reader(new_reader, tmp_path):
    (reader := new_reader()).update(write_rows(tmp_path / "jan.csv", customers(0)))
    return reader


def labels_of(batch):
    return [batch.label(row) for row in range(len(batch.y))]


def inputs_of(reader, x):
    """What the network gets for these rows."""
    encoding, (table,) = reader.description.encoding, reader.description.tables
    rows = encoding.apply(np.stack([widened(row, table) for row in x]))
    return RowViews(encoding, 0, reader.spec.data.numbers == "quantile", torch.device("cpu")).clean(torch.tensor(rows))


@pytest.mark.parametrize("seed", range(8))
def test_a_row_depends_on_neither_its_form_nor_its_company(seed, new_reader, tmp_path):
    rng, mark, day_first = np.random.default_rng(seed), ".,"[seed % 2], bool(seed // 2 % 2)
    encoding, pattern = ("utf-8", "windows-1252")[seed // 4], "%d/%m/%Y" if day_first else "%m/%d/%Y"
    columns = {
        "id": [f"{7 * n:04}" for n in range(40)],
        "x": rng.normal(2, 2, 40).round(3).tolist(),
        "sum": (rng.integers(10, 10**7, 40) / 4).tolist(),
        "mass": rng.uniform(1, 9, 40).round(2).tolist(),
        "day": [date(2024, 1, 1) + timedelta(int(days)) for days in rng.integers(0, 365, 40)],
        "site": rng.choice(["nörd", "süd", "7"], 40).tolist(),
        "flag": (rng.random(40) < 0.5).tolist(),
    }
    typed = [
        {name: None if name != "id" and rng.random() < 0.05 else cell for name, cell in zip(columns, row, strict=True)}
        for row in zip(*columns.values(), strict=True)
    ]
    marks = str.maketrans(".,", ",." if mark == "," else ".,")
    styles = {"x": "{}", "sum": "{:,.2f}", "mass": "{} kg"}

    def as_text(name, cell):
        if name in styles:
            return styles[name].format(cell).translate(marks)
        return cell.strftime(pattern) if name == "day" else str(cell)

    written = [{name: "" if cell is None else as_text(name, cell) for name, cell in row.items()} for row in typed]
    reader, options = new_reader(), {"encoding": encoding} | ({"decimal": ","} if mark == "," else {})
    labelled = [row | {"label": n % 2} for n, row in enumerate(written)]
    learned = reader.update(write_rows(tmp_path / "jan.csv", labelled, ";", encoding), **options)
    expected = reader.description.encoding.ranked(learned.x)

    def forms(rows):
        own, texts = [typed[row] for row in rows], [written[row] for row in rows]
        yield from (own, texts, pd.DataFrame(own).assign(day=lambda frame: pd.to_datetime(frame["day"])))
        yield write_rows(tmp_path / "same.csv", texts, ";", encoding)
        yield write_rows(tmp_path / "other.tsv", [dict(reversed(row.items())) for row in texts], "\t")
        (tmp_path / "rows.jsonl").write_text("\n".join(json.dumps(row, default=str) for row in own))
        yield tmp_path / "rows.jsonl"
        book = openpyxl.Workbook()
        for cells in (list(columns), *(list(row.values()) for row in own)):
            book.active.append(cells)
        book.save(tmp_path / "rows.xlsx")
        yield tmp_path / "rows.xlsx"

    for rows in (np.arange(40), rng.permutation(40)[:3], rng.permutation(40)[:1]):
        for form in forms(rows):
            asked = reader.ask(form)
            assert [(one.id, one.error, one.warning) for one in asked] == [(typed[r]["id"], None, None) for r in rows]
            np.testing.assert_array_equal([one.x for one in asked], expected[rows])
            np.testing.assert_array_equal(reader.update(form).x, learned.x[rows])
            assert reader.added == 0
        array = np.array([list(typed[row].values())[1:] for row in rows], object)
        np.testing.assert_array_equal([one.x for one in reader.ask(array)], expected[rows])


def test_parquet_numbers_are_numbers_to_a_model_of_decimal_commas(new_reader, tmp_path):
    reader = new_reader(decimal=",")
    reader.update(
        write_rows(tmp_path / "jan.csv", [{"a": f"{n},5", "b": "2.000", "label": n % 2} for n in range(9)], ";")
    )
    duckdb.execute(f"COPY (SELECT 1.125::DOUBLE AS a, '2.000,5' AS b) TO '{tmp_path / 'ask.parquet'}'")
    assert reader.ask(tmp_path / "ask.parquet")[0].x.tolist() == [0, 1.125, 2000.5]


@pytest.mark.parametrize(
    ("change", "words"),
    [
        ({"a": "four"}, "'four', which is not a number"),
        ({"a": "1,5"}, "a point as its decimal mark"),
        ({"a": "1,500"}, "two readings"),
        ({"a": "45%"}, "as a bare number"),
        ({"a": [1, 2]}, "not a number"),
        ({"mass": "5000 g"}, "Give it in kg"),
        ({"day": "04/25/2024"}, "does not have the day first"),
        ({"day": 45385}, "a number, and not a date"),
        ({"day": 1712102400000}, "a number, and not a date"),
        (dict.fromkeys(ROW), "has no value"),
    ],
)
def test_a_bad_row_gets_its_own_error_alone_and_in_company(reader, change, words):
    (alone,), (first, bad, last) = reader.ask(ROW | change), reader.ask([ROW, ROW | change, ROW])
    assert words in bad.error and bad.error == alone.error and "data." not in bad.error
    assert (bad.id, first.error, last.error) == ("1", None, None)


def test_a_row_that_lacks_a_column_is_told_which(reader, tmp_path):
    misspelt = {"mas" if name == "mass" else name: cell for name, cell in ROW.items()}
    (file := tmp_path / "ask.jsonl").write_text("\n".join(map(json.dumps, [{}, misspelt, ROW])))
    for empty, wrong, right in (reader.ask([{}, misspelt, ROW]), reader.ask(file)):
        assert "lacks the columns a, site" in empty.error and "Is 'mas' meant to be 'mass'?" in wrong.error
        assert right.error is None
    with pytest.raises(InputError, match=r"^inputs: the rows lack the columns mass"):
        reader.ask(pd.DataFrame([misspelt]))
    (file := tmp_path / "ask.csv").write_bytes("a,site\n1,süd".encode("latin-1"))
    with pytest.raises(InputError, match=r"^inputs: .*Save it as UTF-8\.$"):
        reader.ask(file)


def test_ragged_rows_keep_their_places_and_titles_and_units_have_none(reader, tmp_path):
    good, head = "1,north,3,2024-04-03,5", "Asked in May\n\na,site,promo,day,mass\nmm,,,,kg\n"
    (file := tmp_path / "ask.csv").write_text(head + "\n".join([good, "1,north", good, "north", f"{good},9", good]))
    errors = [None, "has 3 cells too few", None, "has 4 cells too few", "has a cell too many", None]
    assert [(one.id, one.error) for one in reader.ask(file)] == [(str(n), text) for n, text in enumerate(errors, 1)]
    file.write_text(f"a,site,promo,day,mass\n{good},9")
    assert [one.error for one in reader.ask(file)] == ["has a cell too many"]


def test_what_the_model_cannot_place_is_answered_with_a_warning(reader):
    new, far, known = reader.ask([ROW | {"site": "east"}, ROW | {"mass": 5000}, ROW | {"site": "North."}])
    assert "never seen 'east'" in new.warning and "far outside" in far.warning and known.warning is None
    assert all("taken as missing" in reader.ask(ROW | {"a": cell})[0].warning for cell in (np.inf, "-inf"))


def test_a_file_with_its_dates_the_other_way_round_is_not_misread(reader, tmp_path):
    rows = [ROW | {"day": f"04/{day:02}/2024", "a": day} for day in (3, 20, 21, 22)]
    file = write_rows(tmp_path / "feb.csv", rows)
    assert all(one.error for one in reader.ask(file))
    with pytest.raises(InputError, match=r"data\.day_first.*line 3 of feb\.csv"):
        reader.update(file)
    april_third = reader.ask(ROW)[0].x[4]
    assert reader.update(file, day_first=False).x[0, 4] == april_third
    assert reader.ask(ROW | {"day": "03/04/2024"})[0].x[4] == april_third


@pytest.mark.parametrize("numbers", ["quantile", "standard"])
def test_the_schema_grows_and_old_rows_keep_their_inputs(numbers, new_reader):
    reader = new_reader(numbers=numbers)
    january = reader.update(customers(0)).x
    growth = [{"site": ("east", "west")}, {"promo": (10, 20)}, {"channel": ("web", "shop")}, {"rebate": (5, 7)}]
    for seed, column in enumerate([*growth, {"a": (1000, 1010)}, {"a": (-9, -8)}, {"channel": ("app", "mail")}], 1):
        before = inputs_of(reader, january)
        pair = [customers(seed, **column)[0] | {name: cell} for name, cells in column.items() for cell in cells]
        reader.update(customers(seed, **column))
        now = inputs_of(reader, january)
        torch.testing.assert_close(now, torch.nn.functional.pad(before, (0, now.shape[1] - before.shape[1])))
        one, other = inputs_of(reader, reader.update(pair).x)
        assert (one - other).abs().max() > 0.3
    assert reader.ask(ROW)[0].error is None
    assert "Is 'chanel' meant" in reader.ask(ROW | {"chanel": "web"})[0].error


def test_stray_words_are_said_and_a_column_of_them_is_refused(reader):
    rows = customers(1)
    assert "'a'" in reader.update([rows[0] | {"a": "unknown"}, *rows[1:]]).notes[0]
    worded = [row | {"a": "gold"} if n % 2 else row for n, row in enumerate(rows)]
    with pytest.raises(InputError, match="column 'a' holds 'gold'"):
        reader.update(worded)
    assert np.isnan(reader.update(worded, columns={"a": "number"}).x[1, 1])
    assert "taken as missing" in reader.ask(worded[1])[0].warning


def test_a_column_that_goes_is_refused_until_it_is_made_ignored(reader):
    with pytest.raises(InputError, match="lack the columns mass"):
        reader.update(rows := without(customers(1), "mass"))
    reader.update(rows, columns={"mass": "ignored"})
    assert reader.ask(rows[0])[0].error is None and len(reader.update(rows).y) == 60


@pytest.mark.parametrize("spelled", [(False, True), ("FALSE", "true"), ("0.0", "1."), ("no", "Yes"), (0.0, 1.0)])
def test_labels_in_another_spelling_are_no_new_classes(reader, spelled):
    rows = customers(1, labels=spelled)
    for form in (rows, (pd.DataFrame(without(rows, "label")), np.array([row["label"] for row in rows]))):
        assert (batch := reader.update(form)).classes == ["0", "1"] and labels_of(batch)[:2] == ["0", "1"]


def test_new_classes_take_their_usual_spelling_and_signs_matter(reader):
    names = ["stay.", "\uff53\uff54\uff41\uff59", "stay", "stay", "C", "C++", "-1", "1.10", "1.1"]
    batch = reader.update([row | {"label": name} for row, name in zip(customers(1), names, strict=False)])
    assert labels_of(batch) == ["stay"] * 4 + names[4:]


def test_a_batch_may_have_one_class_or_none(new_reader):
    for options in ({}, {"label": "label"}):
        reader = new_reader(**options)
        assert reader.update(without(customers(0), "label")).classes == []
        assert labels_of(reader.update(customers(1)[::2])) == ["0"] * 30
        assert labels_of(reader.update(customers(2, labels=(None, None)))) == ["unlabelled"] * 60
        assert "label" not in [column.name for column in reader.description.tables[0].features]
    x = np.arange(12.0).reshape(4, 3)
    assert (reader := new_reader()).update((x, [0, 0, 0, 0])).classes == ["0"]
    assert labels_of(reader.update((x + 1, [1, -1, 1, -1]))) == ["1", "unlabelled"] * 2
    assert (
        labels_of(reader.update((pd.DataFrame(x + 2, columns=[*"abc"]), pd.Series([1, None] * 2))))
        == ["1", "unlabelled"] * 2
    )


def test_a_renamed_label_is_never_learned_as_a_feature(reader):
    def renamed(name):
        return [{name if key == "label" else key: cell for key, cell in row.items()} for row in customers(1)]

    assert labels_of(reader.update(renamed("Target")))[:2] == ["0", "1"]
    with pytest.raises(InputError, match="'churned' holds the model's classes"):
        reader.update(renamed("churned"))
    reader.update(renamed("churned"), label="churned")
    assert labels_of(reader.update(renamed("churned")))[:2] == ["0", "1"]


def test_a_guessed_label_gives_way_only_when_told(new_reader):
    (reader := new_reader()).update(without(customers(0), "label", "mass", "day", "rebate", "promo"))
    with pytest.raises(InputError, match="has been 'site', and there is now a column 'label'"):
        reader.update(customers(1))
    reader.update(customers(1), label="label")
    assert labels_of(reader.update(customers(2)))[:2] == ["0", "1"]


def test_a_file_with_no_header_stays_so(new_reader, tmp_path):
    (file := tmp_path / "jan.csv").write_text("\n".join(f"{n / 7},{n % 5},{'ab'[n % 2]}" for n in range(30)))
    (reader := new_reader()).update(file)
    file.write_text("0.5,3")
    assert [one.x.tolist() for one in reader.ask(file)] == [[0, 0.5, 3]]


def test_a_row_is_the_same_sample_whatever_its_label_and_however_the_schema_grows(new_reader):
    rows, reader = without(customers(0), "customer_id"), new_reader()
    reader.update([*without(rows, "label"), *without(rows[:5], "label")])
    assert reader.added == 60
    grown = [row | {"channel": "web", "rebate": n / 2} for n, row in enumerate(rows)]
    for again in (rows, [row | {"label": "other"} for row in rows[7:9]], grown, customers(0)):
        reader.update(again)
        assert reader.added == 0


def test_an_id_column_may_be_spelled_anew_and_is_missed_if_it_goes(reader):
    reader.update([{"Customer Id": row.pop("customer_id")} | row for row in customers(0)])
    assert reader.added == 0
    assert "no column 'customer_id'" in reader.update(without(customers(1), "customer_id")).notes[0]


def test_rows_with_different_keys_are_different_samples(reader):
    twins = [customers(0)[0] | {"customer_id": key} for key in ("700", "09001", "09002")]
    assert reader.update(twins).ids.tolist() == ["700", "09001", "09002"] and reader.added == 2
    assert reader.update([twins[1] | {"a": 1}, twins[1] | {"a": 2}]).ids.tolist() == ["09001", "09001~2"]


def test_coarse_rows_repeat_by_nature_and_are_known_again_by_their_order(new_reader):
    def month(seed, count=200):
        cells = np.random.default_rng(seed).integers(0, 3, (count, 3)).tolist()
        return [{"plan": "abc"[plan], "seats": seats, "label": label} for plan, seats, label in cells]

    reader, added = new_reader(label="label"), []
    january, february = month(0), month(1)
    shuffled = sorted(february, key=str)
    for rows in (without(january, "label"), january, january[:50], february, shuffled, february + month(2, 70)):
        reader.update(rows)
        added.append(reader.added)
    assert added == [200, 0, 0, 200, 0, 70]


def test_what_a_method_knows_of_each_weight_follows_it_into_a_wider_encoder(reader):
    spec = header_for("tables", {"method.name": "si", "model.width": 4, "model.embedding": 4}).spec

    def learner(state=None):
        return rebuilt(spec, reader.description.with_task(0, "jan", [0, 1], 60), torch.device("cpu"), 0, state, [])

    state = learner().method.saved_state()
    state = {
        key: value.detach() + ("weight" in key or "bias" in key or key == "anchor") for key, value in state.items()
    }
    reader.update(customers(1, channel=("web", "shop")))
    wider = learner(state).method
    assert len(wider.anchor) == len(state["anchor"]) + 2 * 4
    torch.testing.assert_close(wider.anchor, flatten(list(wider.encoder.backbone.parameters())))
