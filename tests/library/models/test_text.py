"""Models and runs of text, and of vectors."""

import json
import re
import shutil
import subprocess
import sys
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
import psutil
import pytest
import torch
from tokenizers import Tokenizer

import retentia
from retentia.cli import main
from retentia.shared.errors import InputError
from retentia.shared.models.erasure.uploads import remove_samples
from retentia.shared.models.folder import ModelFolder
from retentia.shared.models.identity import samples_in
from retentia.shared.parts.analyses import ANALYSIS_OPTIONS
from retentia.shared.paths import DataPaths
from retentia.shared.spec.data import DataOptions
from retentia.worker.engine.analysis import analyse
from support.deployment import RETENTIA, Deployment
from support.models import holding
from support.text import save_encoder, text_model, tickets, write_rows

JANUARY = tickets(["card", "loan"], 40)
ASKED = ["help, my card chip pin", "the loan debt rate is\nmortgage", "Why?"]


@pytest.fixture(scope="module")
def weights(tmp_path_factory):
    save_encoder(folder := tmp_path_factory.mktemp("weights"), prefix="query ")
    return folder


@pytest.fixture(scope="module")
def first(tmp_path_factory, weights):
    """It can do without the folder of its weights."""
    root = tmp_path_factory.mktemp("text")
    model = text_model(root / "model", shutil.copytree(weights, root / "weights"))
    shutil.rmtree(root / "weights")
    assert model.update(write_rows(root / "january.csv", JANUARY)).ship
    return root / "model"


@pytest.fixture
def model(first, tmp_path):
    return retentia.Model(shutil.copytree(first, tmp_path / "model"))


@pytest.mark.parametrize("pooling", ["mean_tokens", "cls_token", "max_tokens", "lasttoken"])
def test_the_encoder_has_its_own_prefix_cut_and_pooling(tmp_path, pooling):
    network, tokenizer = save_encoder(tmp_path / "weights", pooling, prefix="query ")
    values = {"model.backbone": tmp_path / "weights", "data.tasks": 1, "train.precision": "float32"}
    retentia.train("text", values, tmp_path / "run", data=pd.DataFrame(JANUARY))
    texts = [*ASKED, "my card " * 20]
    tokenizer.enable_truncation(16)
    for text, vector in zip(texts, retentia.load(tmp_path / "run").embed(texts).values(), strict=True):
        hidden = network(torch.tensor([tokenizer.encode(f"query {text}").ids])).last_hidden_state[0].detach()
        pooled = {"mean_tokens": hidden.mean(0), "cls_token": hidden[0], "max_tokens": hidden.amax(0)}
        expected = pooled.get(pooling, hidden[-1])
        assert np.allclose(vector, expected / expected.norm(), atol=1e-5)


def test_each_text_gets_its_own_answer_in_any_form(model, tmp_path, capsys):
    card, loan, empty, missing, number, long = model.predict([*ASKED[:2], " ", None, 5, "my card " * 20])
    assert (card.label, loan.label, long.label, card.truncated, long.truncated) == ("card", "loan", "card", False, True)
    assert [one.error for one in (empty, missing, number)] == ["is an empty text"] * 2 + ["is int, and not a text"]
    rows = [{"ticket_id": f"k{number}", "text": text} for number, text in enumerate(ASKED)]
    forms = [pd.DataFrame(rows), pd.Series(ASKED), np.array(ASKED), rows, str(write_rows(tmp_path / "new.csv", rows))]
    assert all(np.allclose(model.embed(form), model.embed(ASKED), atol=1e-6) for form in forms)
    assert np.allclose(model.embed(ASKED[0]), model.embed(ASKED)[:1], atol=1e-6)
    assert [one.id for one in model.predict(rows)] == ["k0", "k1", "k2"]
    assert model.predict([str(tmp_path / "new.csv")])[0].id == "0"  # In a list, a string is never a path.
    main(["model", "predict", str(tmp_path / "model"), "--text", ASKED[0], "--json"])
    assert [one["label"] for one in json.loads(capsys.readouterr().out)] == ["card"]


def test_later_batches_come_in_any_form_and_say_what_was_cut_or_skipped(model):
    apps = [row["text"] for row in tickets(["app"], 30, seed=1)]
    report = model.update(([*apps, "app login " * 20, ""], ["app"] * 32), "february")
    assert (report.added, report.ship, model.predict(tickets(["app"], 1, seed=9))[0].label) == (31, True, "app")
    assert "Skipped: row 31 (is an empty text)." in report.warnings
    assert "Texts that were cut at the encoder's length of 16 tokens: 1 of 31." in report.warnings
    march = pd.DataFrame(tickets(["cash"], 5, seed=2)).drop(columns="topic").assign(channel="mail")
    report = model.update(march, "march")
    assert (report.added, report.labelled) == (5, 0) and "There is no column 'topic'" in report.warnings[0]
    assert set(model.to_label()) == {f"march/T2-{number}" for number in range(5)}
    assert not model.update([row["text"] for row in JANUARY]).is_new


def test_texts_are_kept_within_the_budgets_and_can_be_erased(model, tmp_path):
    kept = [row for row in JANUARY if holding(tmp_path / "model", row["text"].encode())]
    assert 0 < len(kept) <= len(JANUARY) / 5
    assert model.erase(f"january/{kept[0]['ticket']}").erased == 1
    assert not holding(tmp_path / "model", kept[0]["text"].encode())
    assert not model.update(JANUARY).is_new
    model.pin(pd.DataFrame(golden := tickets(["card", "loan"], 10, seed=5)), "golden")
    assert "golden" in str(model.update(tickets(["card", "loan"], 10, seed=6)))
    assert not model.update(golden).is_new


def test_the_manuals_example_gives_the_models_answers_from_the_export_alone(model, tmp_path):
    model.export(tmp_path / "tickets.onnx")
    manual = (Path(__file__).parents[3] / "docs" / "text.md").read_text()
    example = next(code for code in re.findall(r"(?s)```python\n(.*?)```", manual) if "onnxruntime" in code)
    texts = [*ASKED, "my card " * 20]
    program = re.sub("(?m)^texts = .*", lambda _: f"texts = {texts!r}", example)
    program = f"import sys; sys.modules.update(retentia=None, torch=None)\n{program}\nprint(confidences.tolist())"
    printed = subprocess.run([sys.executable, "-c", program], cwd=tmp_path, capture_output=True, text=True, check=True)
    answers = model.predict(texts)
    assert str([one.label for one in answers]) in printed.stdout
    assert np.allclose(json.loads(printed.stdout.splitlines()[-1]), [one.confidence for one in answers], atol=1e-4)


def test_a_model_of_the_texts_vectors_gives_the_same_answers_and_names_a_bad_row(model, tmp_path):
    x, names = model.embed([row["text"] for row in JANUARY]), [row["topic"] for row in JANUARY]
    np.savez(tmp_path / "january.npz", x=1e20 * x, y=names, ids=[row["ticket"] for row in JANUARY])
    own = retentia.Model.create(tmp_path / "own", "vectors")
    assert own.update(tmp_path / "january.npz").ship
    theirs, ours = model.predict(ASKED), own.predict(model.embed(ASKED))
    assert [one.label for one in ours] == [one.label for one in theirs]
    assert np.allclose([one.confidence for one in ours], [one.confidence for one in theirs], atol=1e-3)
    assert [one.error for one in own.predict([x[0], x[0, :5], 0 * x[0], np.nan * x[0]])] == [
        *(None, "has 5 numbers, where 32 are expected", "is all zeros, and so has no direction", "holds NaN")
    ]
    read = partial(samples_in, ModelFolder(tmp_path / "own"), places=DataPaths(cache=tmp_path), options=DataOptions())
    assert remove_samples(tmp_path / "january.npz", np.array([1]), lambda path: read(str(path)), tmp_path / "scratch")
    assert np.load(tmp_path / "january.npz")["ids"][:2].tolist() == ["T0-0", "T0-2"]
    with pytest.raises(InputError, match="row 0 has 5 numbers, where 32 are expected"):
        own.update((x[:, :5], names))
    assert (
        own.erase("january/T0-3").erased == 1 and not own.update(pd.DataFrame({"v": list(1e20 * x), "y": names})).is_new
    )


def test_other_presets_say_to_use_text_and_text_says_what_it_takes(tmp_path, model):
    file = write_rows(tmp_path / "january.csv", JANUARY)
    for preset in ("tables", "laptop"):
        for data in (file, pd.DataFrame(JANUARY)):
            with pytest.raises(InputError, match="the data is text, so use the preset text"):
                retentia.Model.create(tmp_path / f"{preset}-{type(data).__name__}", preset).update(data)
        with pytest.raises(InputError, match="the data is text, so use the preset text"):
            retentia.train(preset, data=file)
    np.save(tmp_path / "own.npy", np.ones((4, 3)))
    with pytest.raises(InputError, match=r"the model has learned text\. Give it texts"):
        model.update(tmp_path / "own.npy")


@pytest.mark.parametrize("method", ["edsr", "lump", "edsr-plus"])
def test_a_run_adapts_the_encoder_and_its_memory_can_be_read(tmp_path, weights, method):
    rows, events = tickets(["card", "loan", "app", "cash"], 15), []
    values = {"model.backbone": weights, "method.name": method, "data.tasks": 2, "method.memory": 8}
    values |= {"train.batch_size": 8, "train.backbone_learning_rate": 0.01, "train.precision": "float32"}
    file = write_rows(tmp_path / "rows.csv", rows)
    retentia.train("adapt-text", values, tmp_path / "run", data=file, on_event=events.append)
    file.unlink()
    stored = [one for task in [e for e in events if e.type == "memory"][-1].tasks for one in task.samples]
    assert stored and all([row["text"]] == one.cells for one in stored for row in rows if row["ticket"] == one.id)
    before = (learner := retentia.load(tmp_path / "run")).embed(ASKED)["0"]
    learner.learn([row["text"] for row in tickets(["card"], 20, seed=1)])
    assert not np.allclose(before, learner.embed(ASKED)["0"], atol=1e-4)


def test_an_adapted_run_is_exported_and_becomes_a_model_that_serves_what_it_has_indexed(tmp_path, weights):
    values = {"model.backbone": weights, "data.tasks": 1, "train.backbone_learning_rate": 0.01}
    files = [write_rows(tmp_path / f"{n}.csv", rows) for n, rows in enumerate([JANUARY, tickets(["app"], 20, seed=1)])]
    retentia.train("adapt-text", values | {"train.precision": "float32"}, tmp_path / "run", data=files)
    analyse(ANALYSIS_OPTIONS.validate_python({"kind": "export"}), tmp_path / "run", tmp_path / "export")
    tokenizer = Tokenizer.from_str(json.loads((tmp_path / "export" / "inputs.json").read_text())["tokenizer"])
    tokens = torch.tensor([one.ids for one in tokenizer.encode_batch(ASKED)])
    exported = torch.export.load(tmp_path / "export" / "encoder.pt2").module()(tokens).detach()
    model = retentia.Model.create(tmp_path / "model", run=tmp_path / "run")
    assert np.allclose(model.embed(ASKED), exported, atol=1e-4)
    cash = tickets(["cash"], 30, seed=2)
    ((nearest,),) = model.neighbours([cash[3]["text"]], k=1, version=model.update(cash, "march").version)
    assert (nearest.id, round(nearest.similarity, 4)) == ("march/T2-3", 1)
    assert not np.allclose(model.embed(ASKED, version=2), exported, atol=1e-4)


def test_a_run_scores_vectors(tmp_path):
    y = np.arange(80) % 4
    x = np.eye(4, 6)[y] + np.random.default_rng(0).normal(0, 0.05, (80, 6))
    assert retentia.train("vectors", {"data.tasks": 2}, data=(x, y)).acc == 100


def test_the_server_answers_texts_without_torch_and_erases_them_from_the_upload(tmp_path, first):
    with Deployment(tmp_path) as server:
        shutil.copytree(first, server.home / "models" / "tickets")
        api = server.serve(program=RETENTIA).client
        rows = tickets(["app"], 20, seed=1)
        rows[3]["text"] += '\n"secret", she said'
        content = write_rows(tmp_path / "rows.csv", rows).read_bytes()
        dataset = api.post("/datasets", params={"name": "february.csv"}, content=content).json()
        job = api.post("/models/tickets/updates", params={"wait": 60}, json={"source": dataset["id"]}).json()
        assert (dataset["kind"], job["status"]) == ("text", "completed")
        forms = [
            {"json": {"texts": [ASKED[0]]}},
            {"json": {"rows": [{"text": ASKED[0]}]}},
            {"content": ASKED[0], "headers": {"content-type": "text/plain"}},
            {"files": [("files", ("rows.csv", f'text\n"{ASKED[0]}"\n'))]},
        ]
        assert [api.post("/models/tickets/predict", **form).json()[0]["label"] for form in forms] == ["card"] * 4
        assert api.post("/models/tickets/predict", json={"vectors": [[1, 2]]}).status_code == 422
        assert "libtorch" not in "".join(m.path for m in psutil.Process(server.processes["api"].pid).memory_maps())
        (kept,) = api.get("/models/tickets/samples", params={"held": "check", "limit": 1}).json()["items"]
        (found,) = api.post("/models/tickets/neighbours", json={"texts": kept["cells"]}).json()
        assert [found["neighbours"][0]["text"]] == kept["cells"]
        erasure = api.post("/models/tickets/erase", params={"wait": 60}, json={"ids": ["february/T1-3"]}).json()
        assert erasure["changed_uploads"] and not holding(server.home, b'"secret"')
        assert holding(server.home / "datasets", rows[4]["text"].encode())
