"""What the service's commands do first."""

import logging
from argparse import Namespace

from pydantic import ValidationError

from retentia.shared.errors import InputError
from retentia.shared.settings import Settings


def read_settings(options: Namespace) -> Settings:
    """The settings, with flags laid over the environment."""
    logging.basicConfig(format="%(asctime)s %(message)s", datefmt="%H:%M:%S", level=logging.WARNING)
    logging.getLogger("retentia").setLevel(logging.INFO)
    flags = {name: value for name, value in vars(options).items() if name in Settings.model_fields and value}
    try:
        settings = Settings(**flags)
    except ValidationError as error:
        first = error.errors()[0]
        raise InputError(f"RETENTIA_{str(first['loc'][0]).upper()}", f"{first['msg']}.") from None
    if settings.data_root and not settings.data_root.is_dir():
        raise InputError("--data-root", f"{settings.data_root} is not a folder. Create it, or name another.")
    return settings


def prepare(options: Namespace) -> Settings:
    """The settings, with the home folder made. A new one is private; one that exists keeps its permissions."""
    settings = read_settings(options)
    if settings.restore_journal.exists():
        raise InputError("--home", f"a restore into {settings.home} was stopped. Run retentia restore again.")
    try:
        settings.home.mkdir(0o700, parents=True, exist_ok=True)
        settings.places.data_root.mkdir(exist_ok=True)
    except OSError as error:
        raise InputError("--home", f"cannot create {error.filename}: {error.strerror}. Name another folder.") from None
    return settings
