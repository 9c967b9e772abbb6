"""`retentia model follow`. It prints as it goes, and only what is new, so that cron mails nothing on a quiet day."""

from argparse import ArgumentParser, Namespace

from rich.console import Console

from retentia.cli import flags
from retentia.model import Model
from retentia.shared.models.following import QUIET_SECONDS, Arrival
from retentia.shared.results import events
from retentia.shared.spec.assignments import parse_assignments
from retentia.training import load_plugins

ABOUT = "learn each new file or subfolder of a folder, once; a version that is kept back exits with 3"


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("model", metavar="DIR", help="the model's")
    parser.add_argument("folder", metavar="FOLDER", help="where batches arrive; nothing in it is changed")
    parser.add_argument("--watch", action="store_true", help="keep watching; by default it takes one look")
    parser.add_argument("--only-new", action="store_true", help="skip what is there at the very first look")
    quiet = f"a batch is complete once it has not changed for so long; default: {QUIET_SECONDS}"
    parser.add_argument("--quiet-seconds", type=float, default=QUIET_SECONDS, metavar="N", help=quiet)
    parser.add_argument(
        "--again", action="append", default=[], metavar="NAME", help="take one that failed or was skipped"
    )
    parser.add_argument("--json", action="store_true", help="print a line of JSON for each")
    flags.overrides(parser)
    flags.plugins(parser)
    parser.set_defaults(command=run)


def run(options: Namespace) -> int:
    load_plugins(*options.plugins or ())
    with Console(stderr=True, markup=False).status("Looking") as status:

        def show(event: events.Event) -> None:
            if isinstance(event, events.Progress):
                status.update(event.activity.replace("[", r"\["))

        def report(arrival: Arrival) -> None:
            status.stop()  # On a terminal it would take over standard output.
            print(arrival.model_dump_json() if options.json else arrival, flush=True)
            status.start()

        own = {name: getattr(options, name) for name in ("only_new", "quiet_seconds", "again", "watch")}
        values = parse_assignments(options.set)
        arrivals = Model(options.model).follow(options.folder, values, **own, on_arrival=report, on_event=show)
    states = {arrival.state for arrival in arrivals}
    return 2 if states & {"failed", "refused"} else 3 if "kept_back" in states else 0
