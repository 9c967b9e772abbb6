"""What the service's commands do first."""

import logging
from argparse import Namespace

from pydantic import ValidationError

from retentia.shared.errors import InputError
from retentia.shared.settings import Settings


def prepare(options: Namespace) -> Settings:
    """The settings, with flags laid over the environment, and the home folder made."""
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
    try:
        settings.places.data_root.mkdir(parents=True, exist_ok=True)
        settings.home.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise InputError("--home", f"cannot create {error.filename}: {error.strerror}. Name another folder.") from None
    return settings
