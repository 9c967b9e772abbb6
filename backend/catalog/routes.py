"""The catalog: presets, parts, data sources and the spec's schema."""

from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any

from fastapi import APIRouter
from sqlalchemy import select

from retentia.backend.catalog.json_schema import options_schema, spec_schema, with_choices
from retentia.backend.catalog.schemas import Catalog, Choice, Part, Preset, Source
from retentia.backend.http.services import Injected
from retentia.shared.data.reading import kind_of
from retentia.shared.data.tree import entries
from retentia.shared.db import workers
from retentia.shared.db.tables import DatasetRow
from retentia.shared.experiments.studies import Study, studies
from retentia.shared.parts.catalog import Parts
from retentia.shared.spec.overrides import merge
from retentia.shared.spec.presets import PRESETS

router = APIRouter(prefix="/catalog", tags=["catalog"])

_KINDS = {"folder": "Your folder", "npz": "Your arrays", "table": "Your table data", "zip": "Your archive"}
_DATASETS_LISTED = 50


@router.get("")
def get_catalog(services: Injected) -> Catalog:
    data_root, parts = services.settings.places.data_root, services.parts()
    named = [
        Source(name=name, title=name, description=part.description, own=False)
        for name, part in parts.of("source").items()
    ]
    with services.database.reading() as session:
        newest = session.scalars(select(DatasetRow).order_by(DatasetRow.created_at.desc()).limit(_DATASETS_LISTED))
        datasets = [
            Source(name=row.id, title=row.name, description=f"Your dataset {row.name}", own=True, kind=row.kind)
            for row in newest
        ]
        alive = workers.alive(session)
    offered = {key for worker in alive for key in worker.plugins}
    return Catalog(
        presets=[
            Preset(name=name, title=p.title, description=p.description, method=merge(name, {})["method.name"])
            for name, p in PRESETS.items()
        ],
        methods=[Choice.model_validate(part, from_attributes=True) for part in parts.of("method").values()],
        objectives=[Choice.model_validate(part, from_attributes=True) for part in parts.of("objective").values()],
        sources=[*datasets, *_own_sources(data_root, parts), *named],
        parts=[
            Part(
                **dict(part) | {"options": with_choices(options_schema(part.model), parts)},
                available=not part.code or part.key in offered,
            )
            for part in parts
        ],
        plugin_failures=list({str(one): one for worker in alive for one in worker.plugin_failures}.values()),
        data_root=str(data_root),
        spec_schema=spec_schema(parts),
    )


@router.get("/presets/{preset}")
def get_preset(preset: str, services: Injected, objective: str | None = None) -> dict[str, dict[str, Any]]:
    """For each method, the value of every option when none is set."""
    chosen, parts = {"objective.name": objective} if objective else {}, services.parts()
    return {method: merge(preset, chosen | {"method.name": method}, parts) for method in parts.of("method")}


@router.get("/presets/{preset}/studies")
def get_studies(preset: str) -> list[Study]:
    """The papers' studies, scaled to this preset."""
    return studies(preset)


def _own_sources(data_root: Path, parts: Parts) -> Iterator[Source]:
    folders, files = entries(data_root) if data_root.is_dir() else ([], [])
    for path in folders + files:
        with suppress(OSError):  # One unreadable folder should not hide the others.
            if path.name.isprintable() and (kind := kind_of(path)):
                name = f"./{path.name}" if parts.find("source", path.name) else path.name
                yield Source(name=name, title=path.name, description=_KINDS[kind], own=True)
