import json
import os
import signal
import socket
import subprocess
import sys

import pytest

from retentia.cli import main
from retentia.shared.spec.assignments import format_assignment
from support.data import TINY, write_folder, write_table
from support.deployment import command
from support.faults import Injector


def train_command(images, out, **more):
    values = TINY | {"data.source": str(images)} | more
    return command("train", "--out", out, *(f"--set={format_assignment(*item)}" for item in values.items()))


def test_train_stops_on_ctrl_c_then_resumes_and_prints_the_matrix(images, tmp_path):
    train, injector = train_command(images, out := tmp_path / "out", **{"train.epochs": 6}), Injector(tmp_path)
    injector.allow(14)  # Into the second task.
    with subprocess.Popen(train, env=os.environ | injector.environment, stderr=subprocess.PIPE, text=True) as first:
        injector.wait_until_held()
        first.send_signal(signal.SIGINT)
        assert "Run the same command" in first.communicate()[1]
    assert first.returncode == 130
    partial = json.loads((out / "result.json").read_text())
    printed = subprocess.run(train, capture_output=True, text=True, check=True).stdout
    result = json.loads((out / "result.json").read_text())
    assert len(partial["accuracy"]) < len(result["accuracy"]) == 3
    assert result["steps"] == 36
    last_row = next(line for line in printed.splitlines() if "After task 3" in line and "Warning" not in line)
    assert last_row.split()[3:] == [f"{value:.2f}" for value in (*result["accuracy"][2], result["acc"], result["fgt"])]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["train", "--set", "train.epoch=1"], "train.epoch: unknown key. Did you mean train.epochs?"),
        (["train", "--set", "seed"], "seed: give it a value"),
        (["train", "--set", "data.source=nowhere"], "data.source: nowhere is not a built-in"),
        (["train", "--preset", "big"], "preset: use one of demo"),
    ],
)
def test_a_mistake_gets_one_line_and_leaves_nothing(arguments, message, tmp_path, capsys):
    assert main([*arguments, "--out", str(tmp_path / "out")]) == 2
    (line,) = capsys.readouterr().err.splitlines()
    assert message in line
    assert not (tmp_path / "out").exists()


def test_serve_refuses_a_port_in_use_and_an_open_address_without_a_token(tmp_path):
    def refusal(*flags):
        return subprocess.run(command("serve", "--home", tmp_path, *flags), capture_output=True, text=True, timeout=60)

    with socket.create_server(("127.0.0.1", 0)) as taken:
        port = str(taken.getsockname()[1])
        assert "Choose another port" in refusal("--port", port).stderr
        assert "or set RETENTIA_TOKEN" in refusal("--port", port, "--host", "0.0.0.0").stderr


def inspect(capsys, *arguments):
    assert main(["inspect", *map(str, arguments), "--json"]) == 0
    return json.loads(capsys.readouterr().out)


def test_inspect_a_folder(tmp_path, capsys):
    write_folder(tmp_path, dict.fromkeys("abcde", 5))
    (tmp_path / "a" / "broken.png").write_text("no")
    found = inspect(capsys, tmp_path)
    assert (found["samples"], [task["classes"] for task in found["tasks"]]) == (25, [["a", "b", "c"], ["d", "e"]])
    assert found["skipped"] == [{"path": "a/broken.png", "reason": "damaged, or not an image"}]


def test_inspect_a_table(tmp_path, capsys):
    found = inspect(capsys, write_table(tmp_path / "t.csv"), "--set", "data.label=region")
    assert (found["samples"], found["classes"]) == (60, ["N", "S"])
    assert found["columns"] == {
        "n0_0": "number",
        "n0_1": "number",
        "colour": "category",
        "region": "label",
        "bought": "category",
    }


def test_the_server_runs_without_loading_torch():
    check = "import sys, retentia.cli.commands.serve, retentia.cli.commands.worker; sys.exit('torch' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", check], check=False).returncode == 0
