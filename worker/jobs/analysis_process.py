"""One analysis, in a process of its own."""

from retentia.shared.parts.analyses import ANALYSIS_OPTIONS
from retentia.shared.results.events import Progress
from retentia.worker.jobs.protocol import Ending, Job, Send, serve


def _analyse(job: Job, send: Send) -> Ending:
    from retentia.worker.engine.analysis import analyse

    assert job.out
    options = ANALYSIS_OPTIONS.validate_python(job.options)
    analyse(options, job.folder, job.out, job.stages, job.places, lambda activity: send(Progress(activity=activity)))
    return Ending(outcome="completed")


if __name__ == "__main__":
    serve(_analyse)
