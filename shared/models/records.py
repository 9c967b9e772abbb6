"""What a model's folder says in JSON. A sample goes by its number here, so that only the index has its id."""

import hashlib
import re
import zlib
from collections import Counter
from datetime import UTC, datetime
from functools import cached_property
from itertools import accumulate
from typing import Annotated, Any, Literal

from pydantic import BaseModel, ConfigDict, Field, TypeAdapter

from retentia.shared.data.description import DataDescription
from retentia.shared.parts.options import Options
from retentia.shared.results.metrics import Row
from retentia.shared.spec import Spec

BlobName = str
"""The name of a file in parts/, which is its hash."""
ERASED = "(erased)"
"""What stands in the place of an erased name."""
ANSWER_ID = re.compile(r"v(?P<version>\d{1,9})-(?P<mark>\w+)-(?P<hour>\d{6})-[0-9a-f]+-(?P<label>\d{1,9})", re.ASCII)
"""The hour is since 1970, and the label a place in the list of classes. What lies between them is random."""
Verdict = Literal["ship", "hold", "unsure"]


def _now() -> datetime:
    return datetime.now(UTC)


class Reply(BaseModel):
    """A record whose fields can be read as attributes, or by key as in its JSON."""

    model_config = ConfigDict(use_attribute_docstrings=True)

    def __getitem__(self, name: str) -> Any:
        return getattr(self, name)


class Policy(Options):
    """How a model releases versions, and how many samples it keeps. Set as policy.NAME."""

    wait: bool = False
    """A version that passes the check waits for a person to promote it."""
    tolerance: float = Field(1, ge=0, le=100)
    """The loss, in points, that the check lets pass."""
    check_samples: int = Field(500, ge=0, le=100_000)
    """How many samples are kept for the check. The encoder never trains on them."""
    to_label: int = Field(300, ge=0, le=10_000)
    """How many unlabelled samples are kept, to be shown for labelling."""
    thresholds: dict[str, Annotated[float, Field(gt=0, le=1)]] = {}
    """By class: it is answered whenever its chance is so high, and otherwise not."""
    doubtful_below: float = Field(0.6, ge=0, le=1)
    """An answer with less confidence counts as doubtful."""
    keep_requests: int = Field(0, ge=0, le=5000)
    """How many doubtful or unfamiliar requests are kept, to be reviewed. With 0 they are only counted."""
    keep_days: float = Field(30, gt=0, le=3650)
    """For how long each is kept."""


class Decision(BaseModel):
    """What an owner does to a class."""

    action: Literal["rename", "retire", "restore"]
    name: str
    to: str = ""


class Comparison(Reply):
    """The candidate against another, on the same samples, in percent."""

    subject: str
    n: int
    candidate: float
    other: float
    low: float
    high: float
    """The interval of the difference."""

    @property
    def change(self) -> float:
        return self.candidate - self.other


class BatchScore(Reply):
    """What the live version got right of a batch before it was learned, in percent, of the classes that it had."""

    version: int
    n: int
    accuracy: float
    low: float
    high: float

    def __str__(self) -> str:
        figures = f"{self.accuracy:.1f}% of the batch right ({self.low:.1f} to {self.high:.1f}, n = {self.n:,})"
        return f"Version {self.version} got {figures} before it was learned."


class Regression(Reply):
    """A sample whose label is not what a version answers."""

    number: int
    id: str | None = None
    is_held: bool = False
    """Whether the version has the sample itself."""
    cells: list[str] | None = None
    """The sample, if it is a row or a text that the version has. It is filled in for a reader, and never stored."""
    label: str
    answer: str


class Distance(Reply):
    """How far a batch lies from what the model knew."""

    unfamiliar: float
    """The share of its samples, in percent. Of data like the model's own, it is about 2."""
    text: str


class Report(Reply):
    """What an update did, and what the release check made of it."""

    version: int
    is_new: bool = True
    """False if the model had it all already, and so made no version."""
    ship: bool
    """Whether it may go live by itself."""
    verdict: Verdict
    summary: str
    reasons: list[str]
    live: int | None = None
    """The version that was live afterwards."""
    against: int | None = None
    """The one that it was compared with."""
    batch: str | None = None
    decision: str | None = None
    """What its owner has done to a class, if that is what made it."""
    added: int = 0
    labelled: int = 0
    """Labels that are new or changed."""
    repeated: int = 0
    """Samples that the model had already."""
    before: BatchScore | None = None
    """The honest figure for how well the model does now."""
    follows_drift: bool = False
    """It gains on the newest labels, which nothing disputes, and so may lose on older ones."""
    lost_to_new_classes: float = 0
    """The points of the earlier labels that classes which are truly new have taken."""
    distance: Distance | None = None
    carried: float | None = None
    """Where the encoder moved: the mean cosine between the check samples' carried vectors and their true ones."""
    accuracy: float | None = None
    """Among all classes, of labels that the head had not seen."""
    by_batch: dict[str, float] = {}
    comparisons: list[Comparison] = []
    classes: list[Comparison] = []
    """On the earlier labels. Their intervals allow for their number."""
    classes_to_base: list[Comparison] = []
    regressions: list[Regression] = []
    """Earlier labels that went from right to wrong."""
    disputed: list[Regression] = []
    """New labels that look like another class."""
    warnings: list[str] = []

    def __str__(self) -> str:
        return "\n".join([self.summary, *(f"- {reason}" for reason in self.reasons if reason not in self.summary)])


class Segment(BaseModel):
    """The samples that came with one update."""

    batch: str
    count: int
    samples: BlobName
    labels: BlobName
    vectors: BlobName
    base_vectors: BlobName
    """The vectors by the untouched encoder."""
    categories: BlobName | None = None
    """Which of a table's categories it has."""
    first_move: int = 0
    """How many of the index's moves were made before it came. Its `vectors` go through the others."""


class Move(BaseModel):
    """What became of the index's vectors when the encoder was trained. It is far smaller than they are."""

    map: BlobName
    known: BlobName
    """By how much the map misses the true vectors of the samples that the model kept."""


class Repeats(BaseModel):
    """The samples of a batch that the model had already, with their ids in that batch."""

    batch: str
    samples: BlobName


class Contents(BaseModel):
    """What an index is made of."""

    segments: list[Segment] = []
    moves: list[Move] = []
    repeats: list[Repeats] = []
    aliases: dict[int, int] = {}
    """For each class that was renamed or merged, the one that it now means. Labels stay stored as they were given."""
    retired: list[int] = []
    """The classes whose samples are kept aside."""

    @property
    def batch_names(self) -> set[str]:
        return {one.batch for one in self.segments} | {one.batch for one in self.repeats}

    def alignments(self, segment: Segment) -> list[str]:
        """A name for the segment's vectors after each of its moves, which changes with all that they depend on."""

        def then(name: str, move: Move) -> str:
            return hashlib.sha256(f"{name} {move.map} {move.known}".encode()).hexdigest()[:24] + ".aligned"

        return list(accumulate(self.moves[segment.first_move :], then, initial=segment.vectors))[1:]


class EncoderFiles(BaseModel):
    made_in: int
    """The version that last trained it; 0 for the untouched one."""
    stages: int
    state: BlobName
    """The method's state, less a base's own weights."""
    graph: BlobName
    """ONNX, with the weights that the model first had."""
    memory: list[int] = []
    memory_tasks: list[int] = []

    @property
    def key(self) -> str:
        """Equal for encoders that give the same vectors."""
        return f"{self.graph} {self.state}"


class Version(Contents):
    number: int
    parent: int | None
    created_at: datetime = Field(default_factory=_now)
    job: str | None = None
    description: DataDescription
    encoder: EncoderFiles
    carrying: BlobName | None = None
    """The map from its parent's vectors, if the encoder moved."""
    includes: list[int] = []
    """The versions whose batch or labels it has taken in, though it does not descend from them."""
    head: BlobName
    check: list[int]
    to_label: list[int]
    """The most useful first."""
    to_review: list[int] = []
    """Samples with a suspect label, which are kept to be shown."""
    report: Report

    @cached_property
    def mark(self) -> str:
        """Tells it from another model's version of the same number."""
        return f"{zlib.crc32(self.created_at.isoformat().encode()):08x}"

    @property
    def batches(self) -> dict[str, int]:
        """How many samples it has of each batch."""
        counts = Counter[str]()
        for segment in self.segments:
            counts[segment.batch] += segment.count
        return counts

    @property
    def kept_samples(self) -> set[int]:
        """The numbers of the samples whose pixels or rows it keeps."""
        disputed = (one.number for one in self.report.disputed if one.is_held)
        return {*self.check, *self.to_label, *self.to_review, *self.encoder.memory, *disputed}

    @property
    def blobs(self) -> set[BlobName]:
        of_index = (blob for one in self.segments for blob in (one.samples, one.labels, one.vectors, one.base_vectors))
        of_moves = (blob for move in self.moves for blob in (move.map, move.known))
        optional = filter(None, [self.carrying, *(one.categories for one in self.segments)])
        own = self.encoder.state, self.encoder.graph, self.head
        return {*own, *optional, *of_index, *of_moves, *(one.samples for one in self.repeats)}


class Unused(Reply):
    """A batch, or a save of labels, that is stored but not in use, since its version was held or rolled back."""

    version: int
    batch: str | None
    samples: int
    """How many of its samples the model lacks."""
    labels: int
    """How many labels it changed that the model does not have so."""

    @property
    def name(self) -> str:
        """What `include` takes for it."""
        return self.batch or str(self.version)

    def __str__(self) -> str:
        return f"{self.batch} (version {self.version})" if self.batch else f"the labels of version {self.version}"


class PinnedSample(BaseModel):
    number: int
    id: str
    digest: int
    label: str
    categories: dict[int, str] = {}
    """By cell, those that the model had not numbered when it was pinned."""


PinnedSamples = TypeAdapter(list[PinnedSample])


class PinnedSet(Reply):
    """Trusted labels that every version is judged on, and none learns from."""

    name: str
    count: int
    scores: dict[int, float] = {}
    """By version, in percent."""
    warnings: list[str] = []


class Pin(PinnedSet):
    """A pinned set as it is stored."""

    samples: BlobName
    vectors: BlobName
    encoder: str
    """The key of the one that gave those vectors."""

    def shown(self) -> PinnedSet:
        return PinnedSet.model_validate(self.model_dump())


class Elsewhere(Reply):
    """What an erasure has found outside the model, in a server's home."""

    changed_uploads: list[str] = []
    """Those from which it has removed the samples."""
    deleted_uploads: list[str] = []
    remaining: list[str] = []
    """Where else the samples may still be."""


class Erasure(Elsewhere):
    at: datetime = Field(default_factory=_now)
    job: str | None = None
    ids: list[str] = []
    """As they were asked for. They are in Python's reply, and are not stored."""
    banned: dict[str, str] = {}
    """For each of them a keyed hash, with one of its content, by which later batches leave it out."""
    batches: list[str]
    erased: int
    """How many samples."""
    kept: int = 0
    """How many samples of these batches stay, since another batch has brought them too."""
    from_batches: list[str]
    trained_versions: list[int]
    """Those whose encoder has trained on any of them. Weights cannot unlearn."""


class Header(BaseModel):
    """model.json, the only file that ever changes."""

    format: Literal[1, 2] = 2
    """Format 1 reads as it is: what came since has defaults. It becomes 2 with its next change."""
    preset: str | None
    spec: Spec
    policy: Policy = Policy()
    plugins: dict[str, str] = {}
    versions: list[BlobName] = []
    """Counted from 1."""
    live: int | None = None
    tip: int | None = None
    """What the next update builds on: the last version that passed the check, or was promoted."""
    dropped: list[int] = []
    """The versions of which only the report is left."""
    promoted: list[int] = []
    """The versions that a person has made live."""
    next_number: int = 0
    erasure_key: str = ""
    erasures: list[Erasure] = []
    pins: list[Pin] = []

    @property
    def current(self) -> set[int | None]:
        """The versions that are opened often: the live one, the tip, and the newest."""
        return {self.live, self.tip, len(self.versions)}


class History(Reply):
    """The heatmaps: a row for each version, and a column for each batch."""

    batches: list[str]
    accuracy: list[Row]
    forgetting: list[Row]
    """The drop from the best among the version's own ancestors."""

    @classmethod
    def of(cls, versions: list[Version]) -> "History":
        batches = list(dict.fromkeys(name for version in versions for name in version.batches))
        best: dict[int | None, dict[str, float]] = {None: {}}
        accuracy, forgetting = list[Row](), list[Row]()
        for version in versions:
            own, before = version.report.by_batch, best[version.parent]
            best[version.number] = before | {name: max(score, before.get(name, 0)) for name, score in own.items()}
            accuracy.append([own.get(name) for name in batches])
            forgetting.append([max(0, before[n] - own[n]) if n in own and n in before else None for n in batches])
        return cls(batches=batches, accuracy=accuracy, forgetting=forgetting)
