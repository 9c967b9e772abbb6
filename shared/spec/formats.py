"""Defaults that have changed. A run of an earlier format goes on with those that it was made with."""

from retentia.shared.spec.data import OF_FORMAT_1, DataOptions
from retentia.shared.spec.model import Spec

_FORMER_DEFAULTS: dict[str, tuple[object, ...]] = {"per_class": (100, 1000), "test_per_class": (50,)}
_FORMER_DEFAULTS |= {"fit": ("crop",), "enlarge": ("linear", "cubic"), "tasks": (5,)}
_FORMER_DEFAULTS |= {name: (value,) for name, value in OF_FORMAT_1.items()}
"""By option of the data, the values that a run of format 1 had if its user set none."""
_DEFAULTS = DataOptions(fit="auto", enlarge="auto", tasks=None).model_dump()
_FORMER_PROTOCOLS = ("within-task", "all-seen", "ridge")
"""Those of the presets, which until format 3 also headed a supervised run."""


def as_made(spec: Spec, stored: Spec | None) -> Spec:
    """The spec that the same request gave when the `stored` run began, so that it can resume or fork that run."""
    if stored is None or stored.format == spec.format > 1:
        return spec
    then: dict[str, object] = {"format": stored.format}
    if stored.evaluation.protocol in _FORMER_PROTOCOLS and spec.evaluation.protocol in ("class-il", "task-il"):
        evaluation = spec.evaluation.model_copy(update={"protocol": stored.evaluation.protocol})
        then |= {"evaluation": evaluation, "score": stored.score}
    former = {
        name: value
        for name, values in _FORMER_DEFAULTS.items()
        if (value := getattr(stored.data, name)) in values and getattr(spec.data, name) == _DEFAULTS[name]
    }
    return spec.model_copy(update=then | {"data": spec.data.model_copy(update=former if stored.format == 1 else {})})
