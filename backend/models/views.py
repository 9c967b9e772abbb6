"""From a model's folder and rows to what the API shows."""

from collections.abc import Sequence
from typing import Any, Literal

import numpy as np
from sqlalchemy.orm import Session

from retentia.backend.models.columns import categories_of
from retentia.backend.models.needs import needs_of, unused_of
from retentia.backend.models.schemas import Model, ModelJob, ModelSummary, VersionSummary
from retentia.backend.runs.views import waiting_for
from retentia.shared.data.modalities import modality_or_default
from retentia.shared.db import jobs, models, parts, workers
from retentia.shared.db.tables import DatasetRow, ModelJobRow, ModelRow
from retentia.shared.errors import RetentiaError
from retentia.shared.models.folder import ModelFolder
from retentia.shared.models.index import Index
from retentia.shared.models.lifecycle import summary_now
from retentia.shared.models.records import Elsewhere, Header, History, Version
from retentia.shared.models.review.samples import Sample, likeliest, samples_at
from retentia.shared.models.serving import opened
from retentia.shared.spec.rules import modality_of

Held = Literal["to_label", "memory", "check"]
_JOBS_SHOWN = 20


def summary_of(session: Session, row: ModelRow, folder: ModelFolder) -> ModelSummary:
    try:
        return ModelSummary(**folder.read(lambda header: _summary(session, row, folder, header)))
    except (RetentiaError, OSError, ValueError) as error:  # One folder never breaks the list.
        return ModelSummary(id=row.id, name=row.name, owner=row.owner, created_at=row.created_at, problem=str(error))


def detail_of(session: Session, row: ModelRow, folder: ModelFolder) -> Model:
    def view(header: Header) -> Model:
        versions = folder.versions(header)
        return Model(
            **_summary(session, row, folder, header),
            spec=header.spec,
            policy=header.policy,
            versions=[_version(version, version.number in header.dropped) for version in versions],
            history=History.of(versions),
            batches={name: count for version in versions for name, count in version.batches.items()},
            erasures=len(header.erasures),
            banned=len({digest for erasure in header.erasures for digest in erasure.banned.values()}),
            unused=unused_of(folder, header),
            pins=[pin.shown() for pin in header.pins],
            columns=_columns(
                next((one for one in versions if one.number == header.tip), versions[0] if versions else None)
            ),
            categories=categories_of(versions[(header.tip or 1) - 1] if versions else None),
            jobs=[job_of(session, job, header) for job in models.jobs_of(session, row.id, limit=_JOBS_SHOWN)],
        )

    return folder.read(view)


def job_of(session: Session, row: ModelJobRow, header: Header) -> ModelJob:
    own = {name: getattr(row, name) for name in ModelJob.model_fields if hasattr(row, name)}
    if erasure := next((one for one in header.erasures if one.job == row.id), None):
        own |= {"erasure": erasure} | {name: getattr(erasure, name) for name in Elsewhere.model_fields}
    job = ModelJob.model_validate(own | row.details | {"kind": row.action, "progress": row.progress})
    if job.result:
        job.result.summary = summary_now(job.result.summary, job.result.version, header)
    if row.action in ("update", "pin") and row.source and (dataset := session.get(DatasetRow, row.source)):
        job.dataset_name = dataset.name
        if not dataset.path:
            job.upload, job.upload_owner = dataset.id, dataset.owner
    if row.status == "queued":
        job.waiting_for = (
            "Waiting for this model's earlier job"
            if jobs.waits_its_turn(session, row)
            else waiting_for(row, workers.alive(session))
        )
    return job


def numbers_held(version: Version, held: Held) -> list[int]:
    return version.encoder.memory if held == "memory" else getattr(version, held)


def held_samples(folder: ModelFolder, version: Version, numbers: Sequence[int]) -> list[Sample]:
    rows = (own := opened(folder, version)).index.rows(numbers)
    return samples_at(folder, own, rows, likeliest(own, own.chances(rows)) if len(own.head.classes) else None)


def _summary(session: Session, row: ModelRow, folder: ModelFolder, header: Header) -> dict[str, Any]:
    own = {
        "id": row.id,
        "name": row.name,
        "owner": row.owner,
        "created_at": row.created_at,
        "preset": header.preset,
        "modality": modality_of(header.spec, parts.known(session)),
        "live": header.live,
        "tip": header.tip,
        "is_busy": bool(models.jobs_of(session, row.id, ModelJobRow.status.in_(jobs.UNFINISHED), limit=1)),
        "needs": list(needs_of(session, row.id, folder, header)),
    }
    if header.live:
        folder.verified(folder.version(header))
    if header.tip is None:
        return own
    index = Index(folder, tip := folder.verified(folder.version(header, header.tip)))
    figures = {"samples": len(index), "labelled": len(index.labelled), "accuracy": tip.report.accuracy}
    return (
        own
        | figures
        | {"classes": [tip.description.classes[label] for label in np.unique(index.labels[index.labelled])]}
    )


def _columns(version: Version | None) -> list[str]:
    return (version and modality_or_default(version.description.modality).columns(version.description.tables)) or []


def _version(version: Version, is_dropped: bool) -> VersionSummary:
    own = {"number": version.number, "parent": version.parent, "created_at": version.created_at}
    return VersionSummary.model_validate(
        vars(version.report) | own | {"moved": bool(version.carrying), "is_dropped": is_dropped}
    )
