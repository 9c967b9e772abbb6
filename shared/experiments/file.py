"""An experiment as a YAML file: the keys of POST /experiments, and what only a command can use."""

import json
import re
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import yaml
from pydantic import Field

from retentia.shared.errors import InputError, suggest
from retentia.shared.experiments.request import ExperimentRequest
from retentia.shared.experiments.slurm import Slurm
from retentia.shared.settings import Logger
from retentia.shared.spec import Spec
from retentia.shared.spec.data import DataOptions
from retentia.shared.spec.overrides import problems_under

_MOST_VALUES, _DEEPEST = 100_000, 20
_OF_DATA = DataOptions.model_json_schema()["properties"]
_STAY_TEXT = re.compile(
    "|".join(
        [
            "name$|preset$|plugins|slurm",
            r"(set|grid)\.model\.backbone",
            *(rf"(set|grid)\.data\.{name}\b" for name, schema in _OF_DATA.items() if '"string"' in json.dumps(schema)),
        ]
    )
)
"""A folder may well be called 2024.10, and a class 01."""
_NO_BREAK_SPACE = "\N{NO-BREAK SPACE}".encode()
_LAYOUT = re.compile(rb"(?m)(?:^|[:,-])(?: |%b)+" % _NO_BREAK_SPACE)
"""The spaces that YAML reads, which a copy from a web page may have as no-break ones."""


class ExperimentFile(ExperimentRequest):
    plugins: list[str] = Field([])
    """Python files, from this file's folder."""
    loggers: list[Logger] = Field([])
    slurm: Slurm = Slurm()

    @property
    def request(self) -> ExperimentRequest:
        return ExperimentRequest(**{name: getattr(self, name) for name in ExperimentRequest.model_fields})


@dataclass
class Source:
    """A file's text, and on which line each of its keys stands."""

    name: str
    content: bytes

    def __post_init__(self) -> None:
        self._lines: dict[str, int] = {}
        self._count = 0

    @classmethod
    def at(cls, path: Path) -> "Source":
        try:
            return cls(path.name, path.read_bytes())
        except OSError as error:
            raise InputError(str(path), f"cannot be read: {error.strerror}.") from None

    def read(self) -> ExperimentFile:
        content = _LAYOUT.sub(lambda spaces: spaces[0].replace(_NO_BREAK_SPACE, b" "), self.content)
        try:
            given = self._value(root, ()) if (root := yaml.compose(content, yaml.BaseLoader)) else None
        except yaml.MarkedYAMLError as error:
            advice = " Indent with spaces." if "'\\t'" in str(error.problem) else ""
            raise self._error(
                error.problem_mark.line if error.problem_mark else 0, f"{error.problem}.{advice}"
            ) from None
        except (yaml.YAMLError, RecursionError):
            raise self._error(0, "it is not YAML in UTF-8, or is nested too deeply.") from None
        if not isinstance(given, dict):
            raise self._error(0, "it should have keys, such as preset, set, grid and seeds.")
        given = {key: value for key, value in given.items() if value is not None}
        with self.blamed():
            for key in given.keys() - ExperimentFile.model_fields.keys():
                is_option = key.partition(".")[0] in Spec.model_fields and key != "seed"
                advice = " Options go under set or grid." if is_option else suggest(key, ExperimentFile.model_fields, 0)
                raise InputError(key, f"unknown key.{advice}")
            for key in given.keys() & {"set", "grid"}:
                given[key] = _dotted(given[key])
            if isinstance(given.get("grid"), dict):
                given["grid"] = {key: _listed(value) for key, value in given["grid"].items()}
            if isinstance(given.get("seeds"), int):
                raise InputError("seeds", "list them, as in [0, 1, 2]. A lone number could be a seed or a count.")
            given |= {key: _listed(given[key]) for key in given.keys() & {"seeds", "plugins", "loggers"}}
            with problems_under():
                return ExperimentFile.model_validate(given)

    @contextmanager
    def blamed(self) -> Iterator[None]:
        """Puts the file's name and line before each problem."""
        try:
            yield
        except InputError as error:
            placed = (one.model_copy(update={"field": self._where(one.field)}) for one in error.problems)
            raise InputError.of(placed) from None

    def _where(self, field: str) -> str:
        wanted = field.removeprefix("tune.ranges.")
        while wanted:
            known = (key for key in self._lines if key == wanted or key.endswith(f".{wanted}"))
            if key := max(known, key=lambda key: key.startswith("tune.") == field.startswith("tune."), default=None):
                return f"{self.name}, line {self._lines[key] + 1}: {field}"
            wanted = wanted.rpartition(".")[0]
        return f"{self.name}: {field}"

    def _value(self, node: yaml.Node, path: tuple[str, ...]) -> Any:
        """By JSON's rules and not YAML 1.1's, in which `off` is false, and 1e-3 is text."""
        self._count += 1
        if self._count > _MOST_VALUES or len(path) > _DEEPEST:
            raise self._error(node.start_mark.line, "it has too many values, or is nested too deeply.")
        if isinstance(node, yaml.SequenceNode):
            return [self._value(item, (*path, str(place))) for place, item in enumerate(node.value)]
        if isinstance(node, yaml.MappingNode):
            found = {}
            for key, value in node.value:
                name, line = str(key.value), key.start_mark.line
                if (dotted := ".".join([*path, name])) in self._lines:
                    raise self._error(line, f"{name} is given twice. Keep one.")
                self._lines[dotted], found[name] = line, self._value(value, (*path, name))
            return found
        if node.style is None and node.value in ("", "~", "null"):  # type: ignore[attr-defined]
            return None
        if node.style is None and not _STAY_TEXT.match(".".join(path)):  # type: ignore[attr-defined]
            with suppress(ValueError):
                return json.loads(node.value.lower())
        return node.value

    def _error(self, line: int, message: str) -> InputError:
        return InputError(f"{self.name}, line {line + 1}", message)


def as_yaml(request: ExperimentRequest) -> str:
    given = {"preset": request.preset} | request.model_dump(exclude_defaults=True)
    return yaml.safe_dump(given, sort_keys=False, allow_unicode=True, default_flow_style=None, width=100)


def _dotted(values: Any) -> Any:
    """`train: {epochs: 5}` is train.epochs."""
    if not isinstance(values, dict):
        return values
    groups = {key: own for key, own in values.items() if "." not in key and isinstance(own, dict)}
    plain = {key: value for key, value in values.items() if key not in groups}
    return plain | {f"{group}.{key}": value for group, own in groups.items() for key, value in own.items()}


def _listed(value: Any) -> Any:
    return (
        [part.strip() for part in value.split(",")]
        if isinstance(value, str)
        else value
        if isinstance(value, list)
        else [value]
    )
