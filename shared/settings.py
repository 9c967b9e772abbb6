"""The service's settings, from arguments or RETENTIA_* environment variables."""

import os
import re
from pathlib import Path
from typing import Annotated, Literal

from platformdirs import user_data_path
from pydantic import Field, SecretStr, field_validator
from pydantic_core import PydanticCustomError
from pydantic_settings import BaseSettings, NoDecode, SettingsConfigDict

from retentia.shared.paths import DataPaths

Logger = Literal["tensorboard", "mlflow", "wandb"]


class Settings(BaseSettings):
    model_config = SettingsConfigDict(env_prefix="RETENTIA_", env_ignore_empty=True, hide_input_in_errors=True)

    home: Path = Field(default_factory=lambda: user_data_path("retentia"))
    data_root: Path | None = None
    database_url: str | None = None
    broker_url: str | None = None
    storage_url: str | None = None
    cache_gb: float = Field(20, ge=0)
    token: SecretStr | None = Field(None, min_length=16)
    allowed_hosts: Annotated[list[str], NoDecode] = []
    plugins: Annotated[list[Path], NoDecode] = []
    loggers: Annotated[list[Logger], NoDecode] = []
    slots: int | None = Field(None, ge=1, le=256)
    feature_cache_mb: float = Field(2000, ge=0)
    first_tasks_mb: float = Field(2000, ge=0)
    serve_float32: bool = False
    session_hours: float = Field(14 * 24, gt=0, le=10**5)
    lease_seconds: float = Field(30, ge=2)

    @field_validator("home", "data_root")
    @classmethod
    def _absolute(cls, path: Path | None) -> Path | None:
        return path and path.expanduser().resolve()

    @field_validator("storage_url")
    @classmethod
    def _bucket_and_prefix(cls, url: str | None) -> str | None:
        if url and not re.fullmatch(r"s3://[\w.-]+(/[\w-][\w.-]*)*", url := url.strip().rstrip("/"), re.ASCII):
            raise PydanticCustomError(
                "storage_url",
                "write it as s3://BUCKET/PREFIX, in letters, digits and -_. Credentials and the endpoint go in "
                "AWS_ACCESS_KEY_ID, AWS_SECRET_ACCESS_KEY and AWS_ENDPOINT_URL",
            )
        return url

    @field_validator("allowed_hosts", "loggers", mode="before")
    @classmethod
    def _comma_separated(cls, hosts: str | list[str]) -> list[str]:
        return hosts.lower().replace(",", " ").split() if isinstance(hosts, str) else hosts

    @field_validator("plugins", mode="before")
    @classmethod
    def _separated_as_path_is(cls, files: str | list[Path]) -> list[Path]:
        listed = filter(None, files.split(os.pathsep)) if isinstance(files, str) else files
        return [Path(file).expanduser().resolve() for file in listed]

    @property
    def places(self) -> DataPaths:
        return DataPaths(
            self.data_root or self.home / "data", self.home / "cache", self.home / "datasets", is_confined=True
        )

    @property
    def database(self) -> str | Path:
        return self.database_url or self.home / "retentia.db"

    @property
    def restore_journal(self) -> Path:
        """It exists while a restore moves files into the home, and lists them."""
        return self.home / "restoring.json"

    @property
    def serving_lock(self) -> Path:
        """The API's processes share it, and a move to or from a store has it alone."""
        return self.home / ".serving.lock"

    @property
    def renewal_seconds(self) -> float:
        """How often leases are renewed, workers report in, and the reconciler looks."""
        return min(2, self.lease_seconds / 6)

    def environment(self) -> dict[str, str]:
        """What gives a child process's worker these same settings."""
        values = self.model_dump(exclude={"token", "allowed_hosts"}, exclude_none=True)
        values["plugins"] = os.pathsep.join(map(str, self.plugins))
        values["loggers"] = ",".join(self.loggers)
        return {f"RETENTIA_{name.upper()}": str(value) for name, value in values.items()}
