import pickle

import pytest
from hypothesis import given
from hypothesis import strategies as st

from retentia.shared.errors import InputError
from retentia.shared.experiments.grid import expand
from retentia.shared.parts.catalog import BUILT_IN
from retentia.shared.spec import Spec, resolve
from retentia.shared.spec.assignments import format_assignment, parse_assignments
from retentia.shared.spec.overrides import known_keys
from retentia.shared.spec.presets import PRESETS
from retentia.shared.spec.rules import is_pretrained

METHODS, OBJECTIVES = BUILT_IN.of("method"), BUILT_IN.of("objective")


@pytest.mark.parametrize("preset", PRESETS)
def test_every_preset_resolves_for_every_method_and_uses_only_real_keys(preset):
    # A frozen encoder has no method, PNN and CURL need a network of our own, L2P a pretrained one, and PNR two views.
    own = resolve(preset)
    unfit = {"pnn", "curl"} if is_pretrained(own) else {"l2p"}
    unfit |= {"pnr"} if own.objective.name == "supervised" else set()
    for method in ["frozen"] if own.model.tuning == "frozen" else METHODS.keys() - unfit:
        assert resolve(preset, {"method.name": method}).method.name == method
    tuned = {key for values in PRESETS[preset].tuning.values() for key in values}
    assert tuned | PRESETS[preset].values.keys() <= known_keys()
    assert {part for name in PRESETS[preset].tuning for part in name.split("+")} <= {*METHODS, *OBJECTIVES}


def test_the_papers_preset_holds_the_papers_settings():
    expected = {
        "objective.name": "simsiam",
        "model.backbone": "resnet18",
        "model.embedding": 2048,
        "model.predictor": 512,
        "train.epochs": 200,
        "train.batch_size": 256,
        "train.learning_rate": 0.03,
        "train.schedule": "constant",
        "method.selector": "pca",
        "method.memory": 256,
        "method.neighbours": 100,
        "evaluation.neighbours": 200,
    }
    assert expected.items() <= resolve("paper-cifar10").flat().items()


def test_a_preset_gives_its_memory_to_every_method_and_its_tuning_to_one():
    assert {resolve("demo", {"method.name": name}).method.memory for name in ("edsr", "lump", "der")} == {150}
    assert resolve("paper-cifar100", {"method.name": "lump"}).method.alpha == 0.1
    assert resolve("paper-cifar10", {"method.name": "lump"}).method.alpha == 0.4


@pytest.mark.parametrize(
    ("values", "field", "advice"),
    [
        ({"train.epoch": 3}, "train.epoch", "Did you mean train.epochs?"),
        ({"epochs": 3}, "epochs", "Did you mean train.epochs?"),
        ({"method": "edsr"}, "method", "unknown key"),
        ({"method.name": "EDSR"}, "method.name", "Did you mean edsr?"),
        ({"method.name": ["edsr"]}, "method.name", "use one of"),
        ({"train.epochs": 0}, "train.epochs", "greater than or equal to 1"),
        ({"train.learning_rate": "nan"}, "train.learning_rate", "finite"),
        ({"method.memory": "lots"}, "method.memory", "integer"),
        ({"method.selector": "best"}, "method.selector", "'entropy'"),
        ({"model.backbone": "resnet-18"}, "model.backbone", "Did you mean resnet18?"),
        ({"model.backbone": "timm/local-dir:/x"}, "model.backbone", "timm/NAME"),
        ({"method.name": "finetune", "method.memory": 9}, "method.memory", "not an option of finetune"),
        ({"method.memory": 3}, "method.memory", "Use 5 or more"),
        ({"method.name": "pnr", "objective.name": "supervised"}, "objective.name", "two views"),
        ({"method.name": "pnn", "evaluation.protocol": "all-seen"}, "evaluation.protocol", "within-task"),
        ({"method.name": "pnn", "model.backbone": "timm/resnet18"}, "model.backbone", "pretrained"),
    ],
)
def test_bad_values_name_the_field_and_the_fix(values, field, advice):
    with pytest.raises(InputError) as raised:
        resolve("demo", values)
    assert raised.value.problems[0].field == field
    assert advice in str(raised.value)
    assert "\n" not in str(raised.value)


def test_a_grid_gives_an_option_only_to_the_methods_that_have_it():
    grid = {"method.name": ["finetune", "edsr"], "method.selector": ["pca", "random"]}
    runs = expand("demo", {"method.memory": 50}, grid, seeds=[1, 2])
    assert [(run.spec.seed, run.spec.method.name, run.values.get("method.selector")) for run in runs] == [
        (seed, *rest) for seed in (1, 2) for rest in [("finetune", None), ("edsr", "pca"), ("edsr", "random")]
    ]


def test_a_huge_grid_is_refused_before_it_is_expanded():
    grid = {key: list(range(2, 1002)) for key in ("train.epochs", "train.batch_size", "method.memory")}
    with pytest.raises(InputError, match="1,000,000,000 runs"):
        expand("demo", {}, grid, None)


def test_typed_values_are_read_by_the_options_own_type():
    typed = ["data.source=2024.10", "train.online=true", "train.learning_rate=1e-3", "data.class_order=b, a"]
    spec = resolve("laptop", parse_assignments([*typed, "data.per_class=null", "data.tasks=2"]))
    assert (spec.data.source, spec.data.class_order, spec.data.per_class) == ("2024.10", ["b", "a"], None)
    assert (spec.train.online, spec.train.learning_rate) == (True, 0.001)


@given(st.text(alphabet='ab "[{=,null0.'))
def test_a_shown_command_gives_back_the_same_text(text):
    assert parse_assignments([format_assignment("data.label", text)]) == {"data.label": text}


def test_every_option_has_help_for_the_form():
    for model in Spec.model_json_schema()["$defs"].values():
        assert all("description" in option for name, option in model["properties"].items() if name != "name")


@pytest.mark.parametrize("preset", PRESETS)
def test_a_spec_can_be_sent_to_another_process(preset):
    assert pickle.loads(pickle.dumps(spec := resolve(preset))) == spec
