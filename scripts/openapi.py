"""Prints the API's OpenAPI document, with no server."""

import json
from pathlib import Path
from tempfile import TemporaryDirectory

from retentia.backend.app import create_app
from retentia.shared.settings import Settings

with TemporaryDirectory() as home:
    print(json.dumps(create_app(Settings(home=Path(home))).openapi()))
