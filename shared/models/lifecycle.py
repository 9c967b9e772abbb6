"""What is done to a model with no encoder at hand: making it, setting its policy, and reading its versions."""

import io
import re
from collections.abc import Collection, Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np

from retentia.shared.data.dataset import Indices, listed
from retentia.shared.data.modalities import modality_or_default
from retentia.shared.errors import InputError
from retentia.shared.models.folder import HEADER, ModelFolder
from retentia.shared.models.index import Index
from retentia.shared.models.records import Header, Policy, Regression, Report, Version
from retentia.shared.models.requests import discard_requests
from retentia.shared.parts.catalog import KNOWN, Parts
from retentia.shared.paths import DataPaths
from retentia.shared.pretrained.files import keep_base
from retentia.shared.pretrained.lookup import find_base, kind_of, path_of, with_size
from retentia.shared.results.result import Result
from retentia.shared.spec import Spec, resolve
from retentia.shared.spec.data import READING
from retentia.shared.spec.idle import check_effective
from retentia.shared.spec.overrides import problems_under, with_values
from retentia.shared.storage.runs import RESULT, boundary_files

_POLICY = "policy."
_WAITING = re.compile(r"( It|, so it|, so this one) waits for a person\.")
_AS_ONE_TASK = {"data.tasks": 1, "data.scenario": "class", "data.task_column": None, "data.time_column": None}


def header_for(preset: str, values: Mapping[str, Any], parts: Parts = KNOWN) -> Header:
    """The header of a new model. `values` are a run's options, and those of the policy."""
    own = {key: value for key, value in values.items() if not key.startswith(_POLICY)}
    for key in (key for key in own if key.startswith("score.")):
        raise InputError(key, "a model chooses its head's settings itself, so this would do nothing. Remove it.")
    return _header(preset, resolve(preset, _AS_ONE_TASK | own, parts), values, parts)


def header_from_run(run: Path, values: Mapping[str, Any], parts: Parts = KNOWN) -> Header:
    for key in (key for key in values if not key.startswith(_POLICY)):
        raise InputError(key, "a model keeps the options of the run that it comes from. Only policy. keys can be set.")
    result = Result.model_validate_json((run / RESULT).read_bytes()) if (run / RESULT).exists() else None
    if not result or max(boundary_files(run), default=0) < len(result.stages):
        raise InputError("run", f"{run.name} is no run that has finished.")
    return _header(None, result.spec, values, parts).model_copy(update={"plugins": result.provenance.plugins})


def create(path: Path, header: Header, places: DataPaths, parts: Parts = KNOWN) -> ModelFolder:
    """Makes an empty model at `path`. Local weights are copied in."""
    if (path / HEADER).exists() or (path.exists() and (path.is_file() or any(path.iterdir()))):
        raise InputError("model", f"{path} is not empty. Name a new folder.")
    spec = header.spec
    if header.preset:  # One from a run gets the run's base with its encoder.
        spec = with_size(spec, base := find_base(spec, places, parts))
        if base and kind_of(spec.model.backbone) == "local":
            located = {"backbone": str(Path(path_of(base.name, places) or "").absolute())}
            if base.files:
                keep_base(base, path)
            elif (
                not places.is_confined
            ):  # A run's folder, whose encoder the first update takes, perhaps from another working folder.
                spec = spec.model_copy(update={"model": spec.model.model_copy(update=located)})
    (folder := ModelFolder(path)).write_header(header.model_copy(update={"spec": spec}))
    return folder


def check_batch_name(name: str) -> None:
    if "/" in name or not name.strip() or not name.isprintable() or len(name) > 100:
        raise InputError("name", "a batch's name is up to 100 printable characters, with no slash.")


def is_for_update(key: str) -> bool:
    return key.startswith(("train.", "augment.")) or (key.removeprefix("data.") in READING and key != "data.fit")


def spec_for_update(header: Header, values: Mapping[str, Any], parts: Parts = KNOWN) -> Spec:
    for key in (key for key in values if not is_for_update(key)):
        raise InputError(key, "an update can set train. and augment. options, and how its files are read.")
    spec = with_values(header.spec, _AS_ONE_TASK | {"data.append": []} | dict(values), parts)
    check_effective(values, [spec], parts)
    return spec


def set_policy(folder: ModelFolder, changes: Mapping[str, Any]) -> None:
    with folder.editing() as header, problems_under("policy"):
        header.policy = Policy.model_validate(header.policy.model_dump() | dict(changes))
    discard_requests(folder, header.policy)


def report_of(folder: ModelFolder, version: Version) -> Report:
    """The version's report, with the ids of its samples filled in."""
    index, report, kept = Index(folder, version), version.report, version.kept_samples
    modality, tables = modality_or_default(version.description.modality), version.description.tables

    def named(one: Regression, row: int) -> Regression:
        own: dict[str, Any] = {"id": index.ids[row], "is_held": one.number in kept}
        if own["is_held"] and modality.columns(tables):
            with suppress(FileNotFoundError):  # It has just been erased, or its version dropped.
                own["cells"] = modality.cells(folder.sample(one.number), tables)
        return one.model_copy(update=own)

    def all_named(samples: list[Regression]) -> list[Regression]:
        return list(map(named, samples, index.rows([one.number for one in samples]).tolist()))

    changes: dict[str, Any] = {"regressions": all_named(report.regressions), "disputed": all_named(report.disputed)}
    if any(map(_WAITING.search, (report.summary, *report.reasons))):
        header = folder.header()
        changes["summary"] = summary_now(report.summary, version.number, header)
        changes["reasons"] = [_as_of_now(reason, version.number, header) for reason in report.reasons]
    return report.model_copy(update=changes)


def summary_now(summary: str, number: int, header: Header) -> str:
    """That of a version, which was written when it was made."""
    now = _as_of_now(summary, number, header)
    return now + " A person has promoted it." * (now != summary and number in header.promoted)


def _as_of_now(text: str, number: int, header: Header) -> str:
    """A version waits no longer once it, or a later one, has been made live."""
    if number > max([header.live or 0, *header.promoted]):
        return text
    return _WAITING.sub(lambda words: "." * words[0].startswith(","), text)


def kept_texts(folder: ModelFolder, version: Version, numbers: Collection[int]) -> dict[int, str]:
    """Those of these samples that are texts, and that the version keeps, by their numbers."""
    texts = {}
    for number in version.kept_samples.intersection(numbers) if version.description.modality == "text" else ():
        with suppress(FileNotFoundError):  # It has just been erased, or its version dropped.
            texts[number] = str(folder.sample(number)[0])
    return texts


def rows_to_label(index: Index, ids: Collection[str]) -> Indices:
    rows = index.find(ids)
    if unknown := [name for name in ids if name not in rows]:
        raise InputError("labels", f"the model has no sample {listed(unknown)}. An id is BATCH/PATH.")
    return np.array([rows[name] for name in ids], np.int64)


def map_file(folder: ModelFolder, version: Version) -> bytes:
    """An .npz of `weights` and `bias`, which take the vectors of version `source` to this one's."""
    width = Index(folder, version).vectors(np.empty(0, np.int64)).shape[1]
    unmoved = {"weights": np.eye(width, dtype=np.float32), "bias": np.zeros(width, np.float32)}
    arrays: dict[str, Any] = folder.arrays(version.carrying) if version.carrying else unmoved
    np.savez(content := io.BytesIO(), **arrays, source=version.parent or version.number, target=version.number)
    return content.getvalue()


def _header(preset: str | None, spec: Spec, values: Mapping[str, Any], parts: Parts) -> Header:
    method = parts.choose("method", spec.method.name)
    if spec.model.tuning != "frozen" and "needs_all_tasks" in method.facts:
        raise InputError("method.name", f"{method.name} learns all tasks at once, and so cannot keep learning.")
    if spec.model.tuning != "frozen" and "needs_task_identity" in method.facts:
        raise InputError("method.name", f"{method.name} must be told each sample's task, which a prediction is not.")
    if "needs_frozen_backbone" in method.facts:
        raise InputError("method.name", f"{method.name} changes no features, and a model answers from those alone.")
    with problems_under("policy"):
        policy = Policy(**{key.removeprefix(_POLICY): v for key, v in values.items() if key.startswith(_POLICY)})
    return Header(preset=preset, spec=spec, policy=policy)
