"""Reading the images that are asked about, on other threads."""

import os
from collections import deque
from collections.abc import Callable, Iterator, Mapping
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from functools import cache, partial
from pathlib import Path
from typing import Any

from retentia.shared.data.dataset import source_error
from retentia.shared.data.description import DataDescription
from retentia.shared.data.images.npz import arrays_in, read_npz
from retentia.shared.data.images.pixels import Decoded, Unreadable
from retentia.shared.data.images.resizing import fit
from retentia.shared.data.limits import MAX_PIXELS
from retentia.shared.data.reading import kind_of
from retentia.shared.data.tables import grids
from retentia.shared.data.tree import files_in, is_image, shown
from retentia.shared.errors import InputError
from retentia.shared.models.reading.images import ImageReader
from retentia.shared.models.reading.queries.base import Query, QueryReader, Upload
from retentia.shared.spec.data import DataOptions

Pending = Callable[[], Query]
_AHEAD = 8
_DETAIL = 3  # From so many times the encoder's size, a photo's vector keeps a cosine of 0.9999 to that of the whole.


class ImageQueries(QueryReader):
    def __init__(self, description: DataDescription, options: DataOptions, most_pixels: int = MAX_PIXELS) -> None:
        uncropped = {"size": options.fitting.outer(options.side), "crop_share": 1}  # The graph itself crops.
        super().__init__(description, options.model_copy(update=uncropped), most_pixels)
        self._images = ImageReader(self._schema, self._options)

    def are_samples(self, uploads: list[Upload]) -> bool:
        return True

    def _queries(self, inputs: Any) -> Iterator[Query]:
        """Other threads decode the next few, while the caller puts the earlier ones through the network."""
        ahead = deque[Pending]()
        for pending in self._pending(inputs):
            ahead.append(pending)
            if len(ahead) > _AHEAD:
                yield ahead.popleft()()
        yield from (pending() for pending in ahead)

    def _pending(self, inputs: Any) -> Iterator[Pending]:
        shape: tuple[int, ...] = getattr(inputs, "shape", ())
        is_one = isinstance(inputs, str | os.PathLike | Mapping | Upload) or hasattr(inputs, "convert")
        is_one = is_one or grids.is_frame(inputs) or len(shape) == 2 or (len(shape) == 3 and shape[-1] in (1, 3, 4))
        for place, item in enumerate([inputs] if is_one else inputs):
            if grids.is_path(item):
                yield from self._images_at(os.fspath(item))
            elif isinstance(item, Upload):
                yield _begun(partial(self._image_file, item.name, item.content))
            elif isinstance(item, Mapping) or grids.is_frame(item):
                raise source_error("the model has learned images, and these are rows.")
            else:  # At once, since a generator may close this image, or overwrite it, to make the next.
                yield partial(replace, self._in_memory(str(place), item))

    def _images_at(self, given: str) -> Iterator[Pending]:
        if not (path := Path(given).expanduser()).exists() or not kind_of(path):
            yield self._file(shown(given), path)
            return
        with self._opened(given) as (kind, path, _):
            if kind == "table":
                raise source_error("the model has learned images, and these are rows.")
            if kind == "npz":
                side, how = self._options.side, self._options.fitting
                data = read_npz(arrays_in(path), side, how, lambda image: self._images.of_request(image).pixels)
                yield from (partial(Query, name, x) for name, x in zip(data.ids.tolist(), data.x, strict=True))
            elif files := list(filter(is_image, files_in(path))):
                yield from (self._file(shown(file.relative_to(path).as_posix()), file) for file in files)
            else:
                raise source_error(f"there is no image in {shown(given)}.")

    def _file(self, name: str, file: Path) -> Pending:
        """Read at once, since an archive's files go when it is closed."""
        try:
            return _begun(partial(self._image_file, name, file.read_bytes()))
        except OSError as error:
            return partial(Query, name, error=f"cannot be opened: {error.strerror}")

    def _image_file(self, name: str, content: bytes) -> Query:
        least_side = _DETAIL * self._options.side if self.may_shrink else 0
        try:
            return self._image(name, self._images.of_file(content, self._most_pixels, least_side))
        except Unreadable as reason:
            return Query(name, error=str(reason))

    def _in_memory(self, name: str, image: Any) -> Query:
        try:
            return self._image(name, self._images.of_request(image))
        except InputError as error:
            return Query(name, error=error.problems[0].message)
        except OSError:  # PIL decodes a file only now.
            return Query(name, error="damaged, or not an image")

    def _image(self, name: str, image: Decoded) -> Query:
        pixels = fit(image.pixels, self._options.side, *self._options.fitting)
        return Query(name, pixels, warning=self._images.warning(image))


def _begun(decode: Pending) -> Pending:
    try:
        return _decoders(os.getpid()).submit(decode).result
    except RuntimeError:  # A program's threads may go on after its main one, and then have no pools.
        return decode


@cache
def _decoders(process: int) -> ThreadPoolExecutor:
    """One pool bounds the memory of all requests. A forked process has none of its parent's threads."""
    return ThreadPoolExecutor(min(8, os.cpu_count() or 1), "decoding")
