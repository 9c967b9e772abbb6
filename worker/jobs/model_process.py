"""One job on a model, in a process of its own."""

import os

from retentia.shared.models.folder import ModelFolder
from retentia.shared.models.jobs import Order, order_file
from retentia.shared.results.events import Concluded
from retentia.worker.engine.control import Control
from retentia.worker.jobs.protocol import Ending, Job, Send, serve


def _work(job: Job, send: Send) -> Ending:
    from retentia.worker.engine.models.adoption import adopt
    from retentia.worker.engine.models.demo import demo_month
    from retentia.worker.engine.models.erasure import erase
    from retentia.worker.engine.models.update import label, update

    folder, job_id = ModelFolder(job.folder), job.options["job"]
    control = Control(send, job=job_id, token=job.token)
    order = Order.model_validate_json(order_file(job.folder, job_id).read_bytes())
    if order.kind == "erase":
        erase(folder, order.ids, order.batches, control)
        return Ending(outcome="completed")
    if order.kind == "labels":
        report = label(folder, order.labels, control)
    else:
        os.nice(5)  # Predictions stay quick.
        if order.kind == "adopt":
            assert job.places.runs and order.source
            report = adopt(folder, job.places.runs / order.source, job.places, control)
        else:
            data = order.source or demo_month(order.name or "", folder.header().spec.data.side)
            report = update(folder, data, order.name, order.set, job.places, control)
    send(Concluded(**report.model_dump(include={"version", "is_new", "ship", "summary", "batch", "repeated"})))
    return Ending(outcome="completed")


if __name__ == "__main__":
    serve(_work)
