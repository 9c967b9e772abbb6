"""Driving a real server from scripts."""

import subprocess
import sys
from pathlib import Path

from retentia.cli import main
from support.deployment import STEADY, Deployment

QUICK = [f"{key}={value}" for key, value in (STEADY | {"train.epochs": 1}).items()]


def test_the_example_and_submit_watch_and_table(tmp_path, capsys):
    with Deployment(tmp_path) as deployment:
        example = [sys.executable, Path(__file__).parents[2] / "examples/automate.py", deployment.serve().url, *QUICK]
        lines = subprocess.check_output(example, text=True).splitlines()
        assert [line.partition(":")[0] for line in lines[:2]] == ["Finetune", "EDSR"]
        assert "the untrained encoder" in lines[2]

        url = ["--url", deployment.url]
        assert main(["submit", *url, *(f"--set={one}" for one in QUICK), "--grid", "method.selector=pca,random"]) == 0
        experiment = capsys.readouterr().out.strip()
        second = deployment.client.get(f"/experiments/{experiment}").json()["runs"][1]["id"]
        deployment.client.post(f"/runs/{second}/cancel")
        assert main(["watch", experiment, *url]) == 1
        assert main(["table", experiment, *url]) == 0
        printed = capsys.readouterr().out
        assert "| EDSR · pca | 1 |" in printed and "| EDSR · random | 0 |" in printed
        assert main(["submit", *url, "--set", "train.epoch=1"]) == 2
        assert "Did you mean train.epochs?" in capsys.readouterr().err
