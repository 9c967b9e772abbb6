"""One job on a model, in a process of its own."""

import os

from retentia.shared.models.folder import ModelFolder
from retentia.shared.models.jobs import Order, order_file
from retentia.shared.results.events import Concluded
from retentia.worker.jobs.protocol import Ending, Job, Send, serve


def _work(job: Job, send: Send) -> Ending:
    from retentia.worker.engine.models.adopting import adopt
    from retentia.worker.engine.models.demo import demo_month
    from retentia.worker.engine.models.erasing import erase
    from retentia.worker.engine.models.updating import label, update

    folder, job_id = ModelFolder(job.folder), job.options["job"]
    order = Order.model_validate_json(order_file(job.folder, job_id).read_bytes())
    if order.kind == "erase":
        erase(folder, order.ids, order.batches, send, job_id)
        return Ending(outcome="completed")
    if order.kind == "labels":
        report = label(folder, order.labels, send, job_id)
    else:
        os.nice(5)  # Predictions stay quick.
        if order.kind == "adopt":
            assert job.places.runs and order.source
            report = adopt(folder, job.places.runs / order.source, job.places, send, job_id)
        else:
            data = order.source or demo_month(order.name or "", folder.header().spec.data.side)
            report = update(folder, data, order.name, order.set, job.places, send, job_id)
    send(Concluded(**report.model_dump(include={"version", "is_new", "ship", "summary", "batch", "repeated"})))
    return Ending(outcome="completed")


if __name__ == "__main__":
    serve(_work)
