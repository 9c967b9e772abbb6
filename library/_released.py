"""Import paths and names from earlier releases, which keep working. The rest of the code knows nothing of them."""

import hmac
import sys
from collections.abc import Callable, Sequence
from functools import reduce
from importlib import import_module
from importlib.abc import Loader, MetaPathFinder
from importlib.machinery import ModuleSpec, PathFinder, SourceFileLoader
from types import ModuleType, SimpleNamespace
from typing import Any, Literal


def _in_engine(folder: str, modules: str) -> dict[str, str]:
    return {f"worker.engine.{name}": f"worker.engine.{folder}.{name}" for name in modules.split()}


_MOVED = {
    **_in_engine("hardware", "allocator compiler device failures"),
    **_in_engine("learning", "learner memory optimizers randomness samples schedule"),
    **_in_engine("running", "checkpoint findings gallery inheritance record reporter trainer"),
    "backend.cli.client": "backend.client",
    "shared.spec.methods": "shared.spec.groups",
    "shared.spec.objectives": "shared.spec.groups",
    "worker.tether": "worker.jobs",
}


def _find(path: str) -> Any:
    """MODULE:NAME, where the module is under `retentia`."""
    module, _, name = path.partition(":")
    return reduce(getattr, name.split("."), import_module(f"retentia.{module}"))


def _built_in(kind: str) -> dict[str, Any]:
    return _find("shared.spec.parts:BUILT_IN").of(kind)


def _options(kind: str, **names: str) -> dict[str, Callable[[], Any]]:
    return {f"{old}Options": lambda name=name: _built_in(kind)[name].model for old, name in names.items()}  # type: ignore[misc]


def _models(kind: str) -> dict[str, Any]:
    return {name: part.model for name, part in _built_in(kind).items()}


def _union(kind: str) -> Any:
    return reduce(lambda union, model: union | model, _models(kind).values())


def _selectors() -> dict[str, Any]:
    return {name: kind() for name, kind in _find("worker.engine.plugins.parts:registered")("selector").items()}


def _selector_functions(*names: str) -> dict[str, Callable[[], Any]]:
    return {f"select_{name}": lambda name=name: _selectors()[name] for name in names}  # type: ignore[misc]


def _analysis_function(kind: str) -> Callable[[], Any]:
    def analyse(history: Any, options: Any, out: Any) -> Any:
        return _find("worker.engine.plugins.parts:part_class")("analysis", kind)(options).run(history, out)

    return lambda: analyse


def _builtins() -> dict[str, Any]:
    outline = _find("shared.data.builtin:named_outline")
    return {
        name: SimpleNamespace(description=p.description, outline=outline(name))
        for name, p in _built_in("source").items()
    }


def _build_backbone(options: Any, samples: Any) -> Any:
    return _find("worker.engine.networks:new_backbone")(_find("shared.spec:Spec")(model=options), samples.description)


def _unwrap(folder: Any) -> Any:
    folders, files = _find("shared.data.tree:entries")(folder)
    wraps = (
        len(folders) == 1 and not any(map(_find("shared.data.tree:is_image"), files)) and not folders[0].is_symlink()
    )
    return _unwrap(folders[0]) if wraps else folder


def _queued_by_device(session: Any) -> dict[str, int]:
    queued = _find("shared.store.workers:queued_by_need")(session)
    return {device: sum(count for need, count in queued.items() if need[0] == device) for device, _ in queued}


_METHODS = "Finetune CaSSLe EDSR LUMP Multitask Frozen SI DER AGEM GSS PNN PFR PNR"
_RENAMED: dict[str, dict[str, str | Callable[[], Any]]] = {
    "backend.guards": {
        "COOKIE": "backend.accounts.callers:COOKIE",
        "same_secret": "backend.accounts.callers:same_secret",
        "session_key": lambda: lambda token: hmac.new(token.encode(), b"retentia_session", "sha256").hexdigest(),
    },
    "backend.routes.system": {"log_in": "backend.routes.accounts:log_in"},
    "backend.planning": {"method_title": lambda: lambda name: _find("shared.spec.parts:KNOWN").title("method", name)},
    "backend.routes.analyses": {"FileName": lambda: str},
    "shared.analyses": {
        **_options("analysis", **{name: name.lower() for name in ("Map", "Selectors", "Transfer", "Features")}),
        **_options("analysis", Landscape="landscape", CKA="cka", Export="export"),
        "NEED_IMAGES": lambda: ("transfer", "features"),
    },
    "shared.data.builtin": {"BUILTINS": _builtins, "Builtin": lambda: SimpleNamespace},
    "shared.data.folder": {
        "entries": "shared.data.tree:entries",
        "is_clutter": "shared.data.tree:is_clutter",
        "is_image": "shared.data.tree:is_image",
        "unwrap": lambda: _unwrap,
    },
    "shared.data.cells": {"TABLE_SUFFIXES": "shared.data.rows:TABLE_SUFFIXES"},
    "shared.data.images": {"IMAGE_SUFFIXES": "shared.data.pixels:IMAGE_SUFFIXES"},
    "shared.data.tables": {"is_table": "shared.data.table_files:is_table"},
    "shared.runs": {"hand_down": "shared.checkpoints:share_checkpoints"},
    "shared.spec.methods": {
        **_options("method", **{name: name.lower() for name in _METHODS.split()}, EDSRPlus="edsr-plus"),
        "AnyMethodOptions": lambda: _union("method"),
        "SelectorName": lambda: Literal[tuple(_built_in("selector"))],
    },
    "shared.spec.objectives": {
        **_options("objective", SimSiam="simsiam", Barlow="barlow", SimCLR="simclr", Supervised="supervised"),
        "AnyObjectiveOptions": lambda: _union("objective"),
    },
    "shared.spec.overrides": {
        "METHODS": lambda: _models("method"),
        "OBJECTIVES": lambda: _models("objective"),
        "KEYS": lambda: _find("shared.spec.overrides:known_keys")(),
    },
    "shared.spec.training": {
        "OWN_BACKBONES": lambda: ("small-cnn", "resnet18", "mlp"),
        "Protocol": lambda: Literal["within-task", "all-seen", "linear"],
    },
    "shared.store.tables": {"Wish": "shared.store.tables:Requested"},
    "shared.store.workers": {"queued_by_device": lambda: _queued_by_device},
    "worker.engine.analysis.cka": {"compare_encoders": _analysis_function("cka")},
    "worker.engine.analysis.export": {"export": _analysis_function("export")},
    "worker.engine.analysis.feature_maps": {"show_feature_maps": _analysis_function("features")},
    "worker.engine.analysis.landscape": {"survey_landscape": _analysis_function("landscape")},
    "worker.engine.analysis.map": {"draw_map": _analysis_function("map")},
    "worker.engine.analysis.selectors": {"compare_selectors": _analysis_function("selectors")},
    "worker.engine.analysis.transfer": {"score_unseen": _analysis_function("transfer")},
    "worker.engine.evaluation.scorer": {
        "ROC_AUC": "worker.engine.evaluation.scores:RocAuc.name",
        "Embed": lambda: Callable[[int, bool], Any],
    },
    "worker.engine.learner": {"Learner": "worker.engine.running.run:Run"},
    "worker.engine.networks": {"build_backbone": lambda: _build_backbone},
    "worker.engine.samples": {"Samples": "worker.engine.running.run:RunSamples"},
    "worker.engine.schedule": {"Lesson": "worker.engine.learning.schedule:StagePlan"},
    "worker.engine.selectors": {"SELECTORS": _selectors},
    "worker.engine.selectors.baselines": {**_selector_functions("random", "distant", "kmeans", "minvar")},
    "worker.engine.selectors.entropy": {**_selector_functions("entropy")},
    "worker.engine.selectors.pca": {**_selector_functions("pca")},
}


def _old_names(module: str) -> Callable[[str], Any]:
    """A module's `__getattr__`."""

    def look_up(name: str) -> Any:
        if found := _RENAMED[module].get(name):
            return _find(found) if isinstance(found, str) else found()
        if module in _MOVED:
            return _find(f"{_MOVED[module]}:{name}")
        raise AttributeError(f"module 'retentia.{module}' has no attribute {name!r}")

    return look_up


class _StillThere(SourceFileLoader):
    def exec_module(self, module: ModuleType) -> None:
        super().exec_module(module)
        vars(module)["__getattr__"] = _old_names(self.name.removeprefix("retentia."))


class _Finder(MetaPathFinder, Loader):
    def find_spec(self, name: str, path: Sequence[str] | None, target: Any = None) -> ModuleSpec | None:
        if (module := name.removeprefix("retentia.")) == name:
            return None
        if module in _MOVED:
            return ModuleSpec(name, self)
        if module in _RENAMED and (spec := PathFinder.find_spec(name, path)) and spec.origin:
            spec.loader = _StillThere(name, spec.origin)
            return spec
        return None

    def exec_module(self, module: ModuleType) -> None:
        if (old := module.__name__.removeprefix("retentia.")) in _RENAMED:
            vars(module)["__getattr__"] = _old_names(old)
        else:
            sys.modules[module.__name__] = import_module(f"retentia.{_MOVED[old]}")


def install() -> None:
    sys.meta_path.insert(0, _Finder())
