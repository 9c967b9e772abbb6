"""Reading a checkpoint of format 1 as one of today's. The file itself stays as it is."""

import json

from retentia.shared.results.events import EventPacker
from retentia.shared.storage.checkpoints import Arrays
from retentia.worker.engine.running.record import Record

_ENCODER, _TEACHER = "method/encoder.", "method/teacher."


def upgraded(arrays: Arrays, at_start: Arrays) -> tuple[Record, Arrays]:
    """Its teacher had BatchNorm folded in, so it is made anew from the encoder `at_start` of the task.

    At a task's end, no step will use the teacher, and any encoder will do. The landmarks for drift are now derived.
    """
    stored = json.loads(arrays["record.json"].tobytes())
    record = Record.model_validate(stored | {"format": 2, "events": list(map(EventPacker().pack, stored["events"]))})
    kept = {name: array for name, array in arrays.items() if not name.startswith((_TEACHER, "method/landmarks."))}
    if any(name.startswith(_TEACHER) for name in arrays):
        encoder = {name.removeprefix(_ENCODER): x for name, x in at_start.items() if name.startswith(_ENCODER)}
        kept |= {f"{_TEACHER}original.{name}": array for name, array in encoder.items()}
    return record, kept
