"""The exports of labelling tools: COCO, Label Studio, Create ML, CVAT and Pascal VOC. Each gives images' labels."""

import json
from collections.abc import Callable, Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple
from xml.etree import ElementTree

from retentia.shared.data.tree import Split, is_image, split_named

_LARGEST = 10**9


class Entry(NamedTuple):
    image: str
    """Its path or address, as the tool knows it."""
    labels: set[str]
    split: Split | None = None


def may_be_export(file: Path) -> bool:
    return file.suffix.lower() in (".json", ".xml") and file.stat().st_size < _LARGEST


def read_export(file: Path) -> list[Entry]:
    """Nothing, if the file is in none of these formats."""
    try:
        content = (ElementTree.fromstring if file.suffix.lower() == ".xml" else json.loads)(file.read_bytes())
    except (ValueError, LookupError, ElementTree.ParseError, RecursionError):
        return []
    formats: list[Callable[[Any, Path], Iterator[Entry]]] = [_coco, _create_ml, _label_studio, _cvat, _pascal_voc]
    for entries in formats:
        with suppress(KeyError, TypeError, AttributeError, RecursionError):
            if found := list(entries(content, file)):
                return found
    return []


def studio_labels(value: Any) -> set[str]:
    """The labels in one of Label Studio's answers: its choices, or the classes of its regions."""
    if isinstance(value, list):
        return set().union(*map(studio_labels, value))
    if isinstance(value, dict):
        named = (one for key, one in value.items() if key == "choices" or key.endswith("labels"))
        return studio_labels(list(named)) | {path[-1] for path in value.get("taxonomy", [])}
    return {value} if isinstance(value, str) and value else set()


def _coco(content: Any, file: Path) -> Iterator[Entry]:
    name_of = {category["id"]: str(category["name"]) for category in content["categories"]}
    entries = {one["id"]: Entry(str(one["file_name"]), set(), split_named(file.stem)) for one in content["images"]}
    for one in content["annotations"]:
        if (label := name_of[one["category_id"]]) and one["image_id"] in entries:
            entries[one["image_id"]].labels.add(label)
    yield from entries.values()


def _create_ml(content: Any, file: Path) -> Iterator[Entry]:
    for one in content:
        yield Entry(str(one["image"]), {str(box["label"]) for box in one["annotations"]}, split_named(file.stem))


def _label_studio(content: Any, file: Path) -> Iterator[Entry]:
    """Its full JSON, or its JSON-MIN. A model's predictions, and tasks that were skipped, give no labels."""
    is_short = any("annotation_id" in task for task in content)
    for task in content:
        if "data" in task:
            done = (one for one in task["annotations"] if not one.get("was_cancelled"))
            answers = [result["value"] for one in done for result in one["result"] if "value" in result]
        else:
            answers = [task.get(key) for key in ("choice", "label")]
        texts = (text for text in task.get("data", task).values() if isinstance(text, str))
        if "data" in task or is_short:
            yield Entry(next(filter(_names_image, texts), ""), studio_labels(answers))


def _names_image(address: str) -> bool:
    return any(is_image(Path(part)) for part in address.split("?"))


def _cvat(root: Any, file: Path) -> Iterator[Entry]:
    for image in root.findall("image") if root.tag == "annotations" else []:
        labels = {shape.attrib["label"] for shape in image if shape.get("label")}
        yield Entry(image.attrib["name"], labels, split_named(image.get("subset", "")))


def _pascal_voc(root: Any, file: Path) -> Iterator[Entry]:
    if root.tag == "annotation":
        labels = {text for name in root.findall("object/name") if (text := (name.text or "").strip())}
        yield Entry(root.findtext("filename", "").strip() or file.stem, labels)
