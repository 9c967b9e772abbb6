"""What would go wrong on a GPU, found without one."""

import json
import os
import subprocess
from pathlib import Path

import pytest
import torch

import retentia
from retentia.cli import main
from retentia.shared.errors import InputError
from retentia.shared.parts.analyses import ANALYSIS_OPTIONS
from retentia.shared.parts.catalog import BUILT_IN
from retentia.worker.engine.analysis import analyse
from retentia.worker.engine.hardware import device as hardware
from retentia.worker.engine.networks.backbone import Standardise
from retentia.worker.engine.running.findings import hardware_warnings
from retentia.worker.engine.running.trainer import Trainer, train
from support import warm
from support.engine import spy, tiny_spec, trainer_for
from support.programs import free_port

# The most copies to the device in a step. Each batch takes one for its samples, and one for all its random numbers.
COPIES = {"edsr": 5, "der": 6, "edsr-plus": 7, "gss": 14, "curl": 4, "puridiver": 9}
COPIES |= dict.fromkeys(("lump", "agem", "er", "osiris"), 4)
COPIES |= {"derpp": 10, "er-ace": 6} | dict.fromkeys(("lwf", "icarl", "l2p", "reservoir"), 3)  # Labels take one more.
WAITS = {"gss": 2, "curl": 2, "puridiver": 3}  # They decide on the host what to store, or when to grow.


def test_everything_runs_on_a_second_device_with_few_copies_and_no_waits(tmp_path):
    environment = os.environ | {"PYTHONPATH": str(Path(__file__).parents[2])}
    command = [warm.python(), "-m", "support.on_device", tmp_path]
    outcomes = json.loads(subprocess.run(command, env=environment, stdout=subprocess.PIPE, check=True).stdout)
    for name, outcome in outcomes.items():
        assert outcome and not isinstance(outcome, str), f"{name}: {outcome}"
        if isinstance(outcome, dict):
            most = COPIES.get(name, 2) if name in BUILT_IN.of("method") else COPIES["edsr"] + ("supervised" in name)
            assert 0 < outcome["copies"] <= most, name
            assert outcome["waits"] <= WAITS.get(name, 0), name
    assert {outcomes[name]["device"] for name in BUILT_IN.of("method")} == {"simulated"}


@pytest.fixture(
    params=[
        ("The NVIDIA driver on your system is too old (found version 12020). Please update it.", "580 or later"),
        ("CUDA error: no kernel image is available for execution on the device\nMore.", "so old a card"),
    ],
    ids=["old driver", "old card"],
)
def advice(request, monkeypatch):
    """A GPU that is counted, and fails at its first use."""

    def fail(*_):
        raise RuntimeError(request.param[0])

    monkeypatch.setattr(torch.cuda, "device_count", lambda: 1)
    monkeypatch.setattr(torch.cuda, "get_device_name", fail)
    monkeypatch.setattr(hardware, "_add_up", lambda device: device.type == "cuda" and fail())
    hardware._problem_of.cache_clear()
    yield request.param[1]
    hardware._problem_of.cache_clear()


def test_a_gpu_that_fails_is_passed_over_with_its_fix(advice, tmp_path, capsys):
    assert hardware.pick_device("cpu").type == "cpu" and hardware.pick_device("auto").type != "cuda"
    assert advice in hardware.probed_devices()[0]["problem"]
    with pytest.raises(InputError, match=advice):
        hardware.pick_device("cuda")
    assert main(["doctor", "--home", str(tmp_path)]) == 1 and advice in capsys.readouterr().out


def test_the_doctor_names_a_database_and_a_broker_that_do_not_answer(tmp_path, monkeypatch, capsys):
    def faults():
        main(["doctor", "--home", str(tmp_path)])
        lines = [line.split() for line in capsys.readouterr().out.splitlines()]
        return {check: words[-1] for grade, check, *words in lines if grade == "fault" and check != "disk"}

    main(["migrate", "--home", str(tmp_path)])
    assert faults() == {}
    monkeypatch.setenv("RETENTIA_DATABASE_URL", f"postgresql://retentia@127.0.0.1:{free_port()}/none")
    monkeypatch.setenv("RETENTIA_BROKER_URL", f"redis://127.0.0.1:{free_port()}/0")
    assert faults() == {"database": "RETENTIA_DATABASE_URL.", "broker": "RETENTIA_BROKER_URL."}


@pytest.mark.parametrize(("version", "layout"), [("2.13.1", torch.contiguous_format), ("2.14.0", torch.channels_last)])
def test_mps_gets_channels_last_only_where_it_works(version, layout, monkeypatch):
    monkeypatch.setattr(torch, "__version__", torch.torch_version.TorchVersion(version))
    assert hardware.layout_for(torch.device("mps")) is layout
    assert hardware.layout_for(torch.device("cuda")) is torch.channels_last


def test_deterministic_kernels_are_for_the_run_alone(images, tmp_path, monkeypatch):

    seen = set()
    spy(
        monkeypatch,
        Trainer,
        "begin",
        lambda *_: seen.add(torch.are_deterministic_algorithms_enabled() > torch.backends.cudnn.benchmark),
    )
    train(tiny_spec(images, train__deterministic=True), tmp_path)
    assert seen == {True} and not torch.are_deterministic_algorithms_enabled()


def test_no_convolution_of_a_run_an_analysis_or_an_embedding_may_use_tf32(images, tmp_path, monkeypatch):
    allowed = set()
    spy(monkeypatch, Standardise, "forward", lambda *_: allowed.add(torch.backends.cudnn.allow_tf32))
    train(tiny_spec(images, "finetune", data__tasks=1, train__epochs=1), tmp_path)
    analyse(ANALYSIS_OPTIONS.validate_python({"kind": "cka"}), tmp_path, tmp_path / "cka")
    retentia.load(tmp_path).embed(images)
    assert allowed == {False} and torch.backends.cudnn.allow_tf32


def test_a_smaller_batch_makes_scoring_take_less_at_once(images, tmp_path):
    trainer = trainer_for(tiny_spec(images, train__batch_size=2), tmp_path)
    assert trainer.samples.map(lambda chunk: torch.tensor([len(chunk)]), trainer.samples.train).max() == 32


def test_a_run_of_days_on_a_cpu_says_so(images, tmp_path):
    long = tiny_spec(
        images, model__backbone="resnet18", train__epochs=100_000, data__per_class=8, data__test_per_class=1
    )
    assert "needs a GPU" in hardware_warnings(trainer_for(long, tmp_path))[0]
