"""What each kind of job does in the engine."""

import os
import signal

from retentia.shared.jobs import Outcome
from retentia.shared.models.erasure.home import Sweep
from retentia.shared.models.jobs import Order, order_file
from retentia.shared.parts.analyses import ANALYSIS_OPTIONS
from retentia.shared.results.events import Concluded, Progress
from retentia.shared.spec import Spec
from retentia.shared.storage.runs import ANALYSES
from retentia.worker.engine.analysis import analyse
from retentia.worker.engine.control import Control, Stopped
from retentia.worker.engine.hardware.allocator import keep_freed_memory
from retentia.worker.engine.hardware.device import pick_device
from retentia.worker.engine.models.changes.adoption import adopt
from retentia.worker.engine.models.changes.decisions import decide
from retentia.worker.engine.models.changes.erasure import erase
from retentia.worker.engine.models.changes.inclusion import include
from retentia.worker.engine.models.changes.labelling import label
from retentia.worker.engine.models.changes.update import update
from retentia.worker.engine.models.demo import demo_month, play_requests
from retentia.worker.engine.models.pinning import pin
from retentia.worker.engine.plugins.loading import load_plugins
from retentia.worker.engine.running.trainer import AwaitsCuration, train
from retentia.worker.jobs.files import JobFiles, files_of
from retentia.worker.jobs.loggers import logging_to
from retentia.worker.jobs.protocol import Job

_NICENESS = 5  # Of training, so that the page, predictions and labels stay quick while every core trains.


def perform(job: Job, control: Control) -> Outcome:
    keep_freed_memory()
    load_plugins(job.plugins, ambient=False)
    try:
        with files_of(job, control) as (files, control):
            {"run": _train, "analysis": _analyse, "model": _change_model}[job.kind](job, files, control)
    except Stopped as stop:
        return "curating" if isinstance(stop, AwaitsCuration) else "stopped"
    return "completed"


def _train(job: Job, files: JobFiles, control: Control) -> None:
    os.nice(_NICENESS)
    if job.shares_gpu:
        pick_device("cuda")  # Where another run has left it no room, it must fail, and not go on with the CPU.
    spec = Spec.model_validate(job.options)
    with logging_to(job.loggers, spec, job.folder, control.emit) as emit:
        train(
            spec,
            job.folder,
            emit,
            places=files.places,
            should_stop=control.should_stop,
            token=control.token,
            experiment=job.experiment,
        )


def _analyse(job: Job, files: JobFiles, control: Control) -> None:
    _stop_at_once(control)
    options, out = ANALYSIS_OPTIONS.validate_python(job.options), job.folder / ANALYSES / job.id
    analyse(options, job.folder, out, job.stages, files.places, lambda doing: control.emit(Progress(activity=doing)))


def _change_model(job: Job, files: JobFiles, control: Control) -> None:
    folder, order = files.model, Order.model_validate_json(order_file(job.folder, job.id).read_bytes())
    if order.kind in ("labels", "classes", "erase", "pin", "demo"):
        _stop_at_once(control)
    if order.kind == "erase":
        sweep = Sweep(files.storage(), folder, lambda owner: order.uploads_of is None or owner in order.uploads_of)
        erase(folder, order.ids, order.batches, sweep, control)
        files.save()
        sweep.finish()
        job.log.write_bytes(b"")
        return
    if order.kind == "pin":
        pin(folder, order.source, order.name, order.set, files.places, control)
        return
    if order.kind == "demo":
        play_requests(folder)
        return
    if order.decision:
        report = decide(folder, order.decision, control)
    elif order.kind == "labels":
        report = label(folder, order.labels, control)
    elif order.kind == "include":
        report = include(folder, order.include, control)
    else:
        os.nice(_NICENESS)
        if order.kind == "adopt":
            assert files.places.runs and order.source
            report = adopt(folder, files.places.fetch(files.places.runs / order.source), files.places, control)
        else:
            data = order.source or demo_month(order.name or "", folder.header().spec.data.side)
            report = update(folder, data, order.name, order.set, files.places, control)
    control.emit(Concluded(**report.model_dump(include=set(Concluded.model_fields))))


def _stop_at_once(control: Control) -> None:
    """For work that has no checkpoint to write, SIGTERM ends the process."""
    signal.signal(signal.SIGTERM, signal.SIG_DFL)
    if control.should_stop():
        raise Stopped
