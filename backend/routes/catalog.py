"""What can be run here."""

from collections.abc import Iterator
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any

from fastapi import APIRouter
from sqlalchemy import select

from retentia.backend.schemas import Catalog, Choice, Source
from retentia.backend.services import Injected
from retentia.shared.data.builtin import BUILTINS
from retentia.shared.data.folder import entries
from retentia.shared.data.reading import kind_of
from retentia.shared.spec import Spec
from retentia.shared.spec.base import Options
from retentia.shared.spec.overrides import METHODS, OBJECTIVES, merge
from retentia.shared.spec.presets import PRESETS
from retentia.shared.spec.studies import Study, studies
from retentia.shared.store.tables import DatasetRow

router = APIRouter(prefix="/catalog", tags=["catalog"])

_KINDS = {"folder": "Your folder of images", "npz": "Your .npz file", "table": "Your table data", "zip": "Your zip"}
_DATASETS_LISTED = 50
_spec_schema = cache(Spec.model_json_schema)


@router.get("")
def get_catalog(services: Injected) -> Catalog:
    data_root = services.settings.places.data_root
    builtins = [
        Source(name=name, title=name, description=source.description, own=False) for name, source in BUILTINS.items()
    ]
    with services.database.reading() as session:
        newest = session.scalars(select(DatasetRow).order_by(DatasetRow.created_at.desc()).limit(_DATASETS_LISTED))
        datasets = [
            Source(name=row.id, title=row.name, description=f"Your dataset {row.name}", own=True) for row in newest
        ]
    return Catalog(
        presets=[Choice(name=name, title=p.title, description=p.description) for name, p in PRESETS.items()],
        methods=_choices(METHODS),
        objectives=_choices(OBJECTIVES),
        sources=[*datasets, *_own_sources(data_root), *builtins],
        data_root=str(data_root),
        spec_schema=_spec_schema(),
    )


@router.get("/presets/{preset}")
def get_preset(preset: str, objective: str | None = None) -> dict[str, dict[str, Any]]:
    """For each method, the value of every option when none is set."""
    chosen = {"objective.name": objective} if objective else {}
    return {method: merge(preset, chosen | {"method.name": method}) for method in METHODS}


@router.get("/presets/{preset}/studies")
def get_studies(preset: str) -> list[Study]:
    """The papers' studies, scaled to this preset."""
    return studies(preset)


def _choices(models: dict[str, type[Options]]) -> list[Choice]:
    return [
        Choice(name=name, title=model.model_config.get("title") or name, description=model.__doc__ or "")
        for name, model in models.items()
    ]


def _own_sources(data_root: Path) -> Iterator[Source]:
    folders, files = entries(data_root) if data_root.is_dir() else ([], [])
    for path in folders + files:
        with suppress(OSError):  # One unreadable folder should not hide the others.
            if path.name.isprintable() and (kind := kind_of(path)):
                name = f"./{path.name}" if path.name in BUILTINS else path.name
                yield Source(name=name, title=path.name, description=_KINDS[kind], own=True)
