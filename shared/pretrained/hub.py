"""Weights from the Hugging Face hub, kept in its own cache, which other programs share."""

import io
from contextlib import suppress
from pathlib import Path
from typing import Any

from retentia.shared.errors import InputError
from retentia.shared.pretrained.base import Base, backbone_error
from retentia.shared.pretrained.files import (
    CONFIG,
    INDEX,
    PREPROCESSOR,
    PROCESSOR,
    WEIGHTS,
    architecture_in,
    base_in,
    reads_text,
    weights_in,
)
from retentia.shared.pretrained.sentences import TEXT_FILES
from retentia.shared.results.events import Report


def hub_base(
    name: str, report: Report | None = None, revision: str | None = None, needs_processor: bool = True
) -> Base:
    """The model hf/OWNER/NAME, at that commit or else the cache's or the hub's latest.

    Its weights are downloaded only with a `report`. What is cached needs no network.
    """
    import huggingface_hub as hub  # Most runs do without.

    repository = name.partition("/")[2]
    try:
        if isinstance(config := hub.try_to_load_from_cache(repository, CONFIG, revision=revision), str):
            files, revision = weights_in(folder := Path(config).parent), Path(config).parent.name
            # Another program may have fetched only the config and the weights.
            is_whole = files and all(file.exists() for file in files) and _has_text_files(repository, folder)
            cached = base_in(folder, name) if is_whole else None
            if cached and (cached.architecture.fitting or cached.architecture.text or not needs_processor):
                return cached.model_copy(update={"revision": revision})
        _reach(repository)
        folder = download(repository, CONFIG, revision).parent
        for optional in (INDEX, *(TEXT_FILES if reads_text(folder) else (PREPROCESSOR, PROCESSOR))):
            with suppress(Missing):
                download(repository, optional, folder.name)
        base = Base(name=name, architecture=architecture_in(folder, name))
        for file in [file.name for file in weights_in(folder)] or [WEIGHTS]:
            download(repository, file, folder.name, report, dry_run=report is None)
        return (base_in(folder, name) if report else base).model_copy(update={"revision": folder.name})
    except Missing as missing:
        raise backbone_error(
            f"the hub has no {missing} for {repository}. Check the name. Only weights in safetensors are taken, and a "
            "private or gated model needs HF_TOKEN."
        ) from None
    except hub.errors.HFValidationError as error:
        raise backbone_error(f"{repository} cannot be a model's name: {error}") from None
    except InputError:
        raise
    except OSError as error:
        raise backbone_error(
            f"could not download {repository} ({type(error).__name__}). On a machine with a network, run `hf download "
            f"{repository} --local-dir {(local := repository.partition('/')[2])}`. Put that folder in the server's "
            f"data root or the working folder, and set model.backbone to ./{local}."
        ) from None


def _has_text_files(repository: str, snapshot: Path) -> bool:
    """Whether the cache has the tokenizer, and either the list of modules or a note that the hub has none."""
    import huggingface_hub as hub

    found = (hub.try_to_load_from_cache(repository, TEXT_FILES[at], revision=snapshot.name) for at in (0, -1))
    return not reads_text(snapshot) or None not in found


class Missing(Exception):
    """The hub answers, and does not give this file."""


def _reach(repository: str) -> None:
    """Raises at once if the hub does not answer, where a download would go on trying for half a minute."""
    import huggingface_hub as hub

    address = hub.hf_hub_url(repository, CONFIG)
    try:
        hub.get_hf_file_metadata(address, timeout=10)
    except hub.errors.HfHubHTTPError:
        pass  # It answers, and the download will tell what.
    except Exception as error:  # Their HTTP client's, which is not always the same library.
        raise ConnectionError from error


def download(repository: str, file: str, revision: str | None = None, report: Report | None = None, **how: Any) -> Path:
    import huggingface_hub as hub
    from huggingface_hub.utils.tqdm import tqdm

    class Progress(tqdm):
        def __init__(self, **options: Any) -> None:
            super().__init__(total=options.get("total"), initial=options.get("initial", 0), file=io.StringIO())

        def update(self, n: float | None = 1) -> None:
            self.n += n
            if report:
                report(f"Downloading {repository}: {self.n / 1e6:,.0f} of {(self.total or 0) / 1e6:,.0f} MB")

    try:
        found = hub.hf_hub_download(repository, file, revision=revision, tqdm_class=Progress, **how)
    except OSError as error:
        answer = getattr(error, "response", None) or getattr(error.__cause__, "response", None)
        if answer is not None and answer.status_code in (401, 403, 404):
            raise Missing(file) from None
        raise
    return Path(getattr(found, "local_path", found))
