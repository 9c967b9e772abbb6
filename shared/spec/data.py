"""Options that say which data to read and how to cut it into tasks."""

from typing import Annotated, Literal, NamedTuple

from pydantic import Field, field_validator

from retentia.shared.parts.options import MAX_COUNT, STEERED, Options

ColumnKind = Literal["number", "category", "text", "vector", "label", "ignored"]
_OneByte = Literal["windows-1250", "windows-1251", "windows-1252", "latin-1", "mac-roman", "cp437", "cp850", "cp866"]
Encoding = Literal["utf-8", "utf-16", _OneByte, "cp932", "big5", "gb18030", "cp949"]
Seed = Annotated[int, Field(ge=0, lt=2**32)]
Source = Annotated[str, Field(min_length=1, max_length=1000, pattern=r"^[^\x00]+$")]
MAX_TASKS, USUAL_TASKS, MAX_SIZE, USUAL_SIZE = 100, 5, 1024, 224
_READING_IMAGES = ("labels_from", "fit", "white")
_READING_TEXT = ("separator", "decimal", "day_first", "encoding", "header", "skip_rows", "sheet")
READING = ("label", "text", "columns", *_READING_IMAGES, *_READING_TEXT)
"""The options that say how files are read, and not how they are cut into tasks."""
OF_FORMAT_1 = {"copies": "apart"}
"""What a spec of format 1 means by the options that it lacks."""


class Fitting(NamedTuple):
    """How an image is brought to a square of the wanted size."""

    pad: bool = False
    cubic: bool = False
    squash: bool = False
    share: float = 1
    """The part of that square's side that is then kept, around its centre."""

    @property
    def uncropped(self) -> "Fitting":
        return self._replace(share=1)

    def outer(self, size: int) -> int:
        """The side of the square from which the central `size` pixels are kept."""
        return round(size / self.share)


PLAIN = Fitting()


class AppendedTask(Options):
    """One more task, after those of the source. It is read with the run's other data options."""

    source: Source | None = None
    """Where the new data is. Empty means the run's own source. Of one that the run has read, and with no classes or
    rotation given, only the samples that have been added since are taken."""
    classes: list[str] | None = Field(None, min_length=1)
    """Takes only these classes. Empty takes all."""
    rotation: float = Field(0, ge=-360, le=360)
    """Turns the new images by so many degrees."""
    name: str | None = Field(None, max_length=100, pattern=r"^[^\x00]*$")
    """What to call the task."""

    @property
    def takes_only_new(self) -> bool:
        return not (self.classes or self.rotation)


class DataOptions(Options):
    source: Source = "rotated-digits"
    """A built-in data set, a dataset's id, or the path of a folder, an archive, NumPy's arrays or a table."""
    modality: str | None = Field(None, min_length=1, max_length=60)
    """What the samples are: images, tables, text, vectors, or a plug-in's. Empty goes by the backbone and the files."""
    scenario: Literal["auto", "class", "domain", "time", "rotation"] = "auto"
    """What is new in each task: its classes, its domain (a subfolder, a file or a column's value), its time (a
    column, the order of the rows, or the files' dates) or the angle of its images. auto takes domains where the source
    has its own, and classes otherwise."""
    tasks: int | None = Field(USUAL_TASKS, ge=1, le=MAX_TASKS)
    """How many tasks to learn, one after another. Empty, the default for your own data, makes one of each domain, or
    up to 5 with two classes or more in each."""
    first_task: int | None = Field(None, ge=1, le=MAX_COUNT)
    """How many classes the first task has; the other tasks share the rest. B50 Inc10 of 100 classes is 50, with 6
    tasks. Empty gives all tasks as many."""
    class_order: list[str] | None = Field(None, min_length=1)
    """Class names in the order in which they arrive; the rest are left out. Empty means label order."""
    class_seed: Seed | None = None
    """Shuffles the order of the classes with this seed."""
    order_1993: bool = False
    """Takes the classes in the order of iCaRL's code and PyCIL, NumPy's RandomState(1993). No class_seed gives it."""
    shuffle_classes: bool = False
    """Gives each of the run's seeds its own order of the classes, as papers report it. Methods stay paired by seed."""
    rotation: float = Field(40, ge=-180, le=180)
    """Degrees between one task's images and the next's, for rotated-digits and the rotation scenario."""
    per_class: int | None = Field(None, ge=1, le=MAX_COUNT)
    """Keeps at most this many training samples of each class in each task, for few-shot runs. Empty keeps all."""
    test_per_class: int | None = Field(None, ge=1, le=MAX_COUNT)
    """Keeps at most this many test samples of each class in each task. Empty keeps all."""
    labelled: float | None = Field(None, gt=0, le=MAX_COUNT)
    """Keeps only so many training labels of each class in each task, or below 1 that share of them. The other samples
    are still trained on. Empty keeps all."""
    label_noise: float = Field(0, ge=0, lt=1)
    """This share of each task's training labels is changed to another class, whose task the sample then joins. Those
    that are scored stay true."""
    task_overlap: float = Field(0, ge=0, le=0.9)
    """Blurs the tasks: each hands this share of its training samples to the others, evenly. Its test set stays."""
    test_fraction: float = Field(0.2, gt=0, le=0.9)
    """The share of each class held out for testing, where the source has no test set."""
    validation: float = Field(0, ge=0, le=0.9)
    """Above 0, this share of the training samples is held out and scored in place of the test set. Tune with it."""
    group: str | None = Field(None, min_length=1, max_length=1000)
    """Keeps the samples of one patient, clip or customer on one side of each split: a column of a table or manifest.
    For images, also folder, the one that each lies in; or prefix, its name without the last number."""
    copies: Literal["together", "apart"] = "together"
    """Whether a sample's copies and near-copies are held out with it, or may be trained on while it is scored."""
    seed: Seed = 0
    """Seeds the splits and the subsampling, so that runs with different seeds see the same data."""
    size: int | None = Field(32, ge=8, le=MAX_SIZE)
    """Images are scaled to this many pixels a side. Empty takes the size that a pretrained backbone was made for."""
    enlarge: Literal["linear", "cubic", "auto"] = "linear"
    """How smaller images are scaled up. auto, the default for a pretrained backbone, does as its makers did."""
    fit: Literal["crop", "pad", "squash", "auto"] = "crop"
    """Images that are not square: takes the central square, keeps all of each between black bars, or stretches it.
    auto, the default for a pretrained backbone, does as its makers did."""
    crop_share: float | None = Field(1, ge=0.5, le=1)
    """The share of that square's side that is kept, around its centre. Empty takes a pretrained backbone's own."""
    white: float | None = Field(None, gt=0)
    """Images of more than 8 bits: the value of white. Empty takes the smallest usual range that holds them all."""
    labels_from: Literal["auto", "folders", "subfolders", "annotations", "names", "none"] = "auto"
    """Images: the top folders, each subfolder, a manifest or COCO or YOLO files, or names like cat_12.jpg."""
    label: str | None = None
    """Tables and manifests: the column of classes, or none. Empty takes one named label, class or target, or
    else the last."""
    text: str | None = Field(None, min_length=1, max_length=1000)
    """Text: the column that holds it. Empty takes the one that plainly does."""
    prefix: str | None = Field(None, max_length=200)
    """Text: what is put before each, as "query: " for E5. Empty takes the one that the encoder declares."""
    task_column: str | None = None
    """Tables and manifests: makes a task of each value of this column."""
    time_column: str | None = None
    """Tables and manifests: cuts the rows into tasks of equal size, in the order of this column's dates or numbers."""
    columns: dict[str, Literal["number", "category", "ignored"]] | None = None
    """Tables: overrides the types of columns, as in {"Region": "category", "Notes": "ignored"}."""
    numbers: Literal["standard", "quantile"] = "standard"
    """Tables: standardises numbers, or maps their ranks onto a bell curve, which tames skewed columns."""
    separator: str | None = Field(None, min_length=1, max_length=2)
    """Text tables: the character between cells. Empty detects it."""
    decimal: Literal[".", ","] | None = None
    """Tables: the decimal mark; the other mark then groups thousands. Empty means a point, and stops at any doubt."""
    day_first: bool | None = None
    """Tables: whether 01/02/2024 is in February. Empty stops at any doubt."""
    encoding: Encoding = "utf-8"
    """Of a text table, and of the names in an archive. Excel's plain CSV is windows-1252 in Western Europe and the
    Americas."""
    header: bool | None = None
    """Text tables: whether the first row names the columns. Empty detects it."""
    skip_rows: int | None = Field(None, ge=0, le=1000)
    """Tables: how many lines stand above the header. Empty passes over a title."""
    sheet: str | None = None
    """Excel: the sheet to read. Needed only where several hold cells."""
    append: list[AppendedTask] = Field([], max_length=MAX_TASKS, json_schema_extra=STEERED)
    """Tasks that arrived later."""

    @field_validator("labelled")
    @classmethod
    def _share_or_count(cls, amount: float | None) -> float | None:
        if amount and amount > 1 and amount % 1:
            raise ValueError("give a whole number, or a share below 1")
        return amount

    @property
    def side(self) -> int:
        """The side of an image in pixels: `size`, or the usual one where data is only looked at and has none."""
        return self.size or USUAL_SIZE

    @property
    def all_tasks(self) -> int:
        """The number of tasks with the appended ones, taking the usual number while `tasks` is still open."""
        return (self.tasks or USUAL_TASKS) + len(self.append)

    @property
    def fitting(self) -> Fitting:
        return Fitting(self.fit == "pad", self.enlarge == "cubic", self.fit == "squash", self.crop_share or 1)

    def fitted_as(self, own: Fitting) -> "DataOptions":
        """These options, with a backbone's own way where they leave it open."""
        fit, enlarge = "pad" if own.pad else "squash" if own.squash else "crop", "cubic" if own.cubic else "linear"
        settled = {name: way for name, way in (("fit", fit), ("enlarge", enlarge)) if getattr(self, name) == "auto"}
        return self.model_copy(update=settled | {"crop_share": self.crop_share or own.share})

    @property
    def sources(self) -> list[str]:
        return list(dict.fromkeys([self.source, *(task.source for task in self.append if task.source)]))

    def for_appended(self, task: AppendedTask) -> "DataOptions":
        """The options that cut an appended task's data into a single task."""
        whole = {
            "scenario": "class",
            "tasks": 1,
            "first_task": None,
            "class_seed": None,
            "order_1993": False,
            "append": [],
        }
        return self.model_copy(update=whole | {"source": task.source or self.source, "class_order": task.classes})

    def for_reading(self, task: AppendedTask) -> "DataOptions":
        """The options that read that data. What was added to the run's own source may lie in its domains."""
        is_more = task.takes_only_new and task.source in (None, self.source)
        return self.for_appended(task).model_copy(update={"scenario": self.scenario} if is_more else {})
