"""The `retentia` command. Each subcommand is a module, imported only when it is run."""

import argparse
import io
import os
import sys
from importlib import import_module
from importlib.metadata import version
from pathlib import Path


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(prog="retentia", description="Interactive continual learning.")
    parser.add_argument("--version", action="version", version=f"retentia {version('retentia')}")
    commands = parser.add_subparsers(dest="command", required=True, metavar="COMMAND")

    serve = commands.add_parser("serve", help="start the dashboard, with a broker and a worker")
    serve.add_argument("--port", type=int, default=8000, help="default: 8000; 0 takes a free one")
    serve.add_argument("--host", default="127.0.0.1", help="anything but loopback needs a user, or RETENTIA_TOKEN")
    serve.add_argument("--demo", action="store_true", help="queue the demo experiment if there is no other")
    serve.add_argument("--no-worker", action="store_true", help="leave the training to `retentia worker`")
    worker = commands.add_parser("worker", help="start one more worker, on any machine")
    worker.add_argument("--check", action="store_true", help="only tell, by the exit code, if one is alive here")
    migrate = commands.add_parser("migrate", help="bring the database up to date, as serve does")
    doctor = commands.add_parser("doctor", help="check the devices, compiler, disk, database and broker")
    backup = commands.add_parser(
        "backup", help="write the database and the home folder to one archive, while they work"
    )
    restore = commands.add_parser("restore", help="unpack a backup into a new home folder and database")
    for command in (backup, restore):
        command.add_argument("archive", type=Path, metavar="FILE.tar")
    for command in (
        serve,
        worker,
        migrate,
        doctor,
        backup,
        restore,
        *_add_user(commands.add_parser("user", help="manage accounts")),
    ):
        command.add_argument("--home", type=Path, metavar="DIR", help="where everything is kept")
    for command in (serve, worker):
        command.add_argument("--data-root", type=Path, metavar="DIR", help="where your data is; default: HOME/data")

    run = commands.add_parser("run", help="run an experiment's file with no server; run it again to resume or extend")
    run.add_argument("file", type=Path, metavar="EXPERIMENT.yaml")
    run.add_argument("--out", type=Path, metavar="DIR", required=True)
    run.add_argument("--slurm", action="store_true", help="submit it as job arrays")

    train = commands.add_parser("train", help="train one run with no server; run it again to resume")
    train.add_argument("--out", type=Path, metavar="DIR", required=True, help="for result.json and the checkpoints")
    inspect = commands.add_parser("inspect", help="show how data would be read and split")
    inspect.add_argument("path", help="a folder, a file, a dataset's id or a built-in data set")
    inspect.add_argument("--json", action="store_true", help="print JSON")
    train.add_argument("--fork", type=Path, metavar="DIR", help="start from the run in this folder")
    train.add_argument("--after", type=int, metavar="TASK", help="where to fork it; default: its last finished task")

    for command in (serve, worker, run, train, inspect):
        about = "a Python file that adds methods or other parts; installed ones load by themselves"
        command.add_argument("--plugin", dest="plugins", action="append", type=Path, metavar="FILE", help=about)
    prune = commands.add_parser("prune", help="free disk, by keeping only the last checkpoint of runs")
    prune.add_argument("folders", nargs="+", type=Path, metavar="DIR", help="as given to train --out")

    submit = commands.add_parser("submit", help="launch an experiment on a server, and print its id")
    submit.add_argument("file", nargs="?", type=Path, metavar="FILE", help="an experiment in YAML")
    submit.add_argument("--name")
    submit.add_argument("--grid", action="append", default=[], metavar="KEY=A,B", help="a run for each value")
    submit.add_argument("--study", help="take the grid from one of the papers' studies, as in selectors")
    submit.add_argument("--seeds", nargs="+", metavar="SEED", help="as in 0 1 2")
    submit.add_argument("--watch", action="store_true", help="then watch it, and print its table")
    watch = commands.add_parser("watch", help="follow an experiment until it has ended")
    watch.add_argument("id")
    table = commands.add_parser("table", help="print the results of experiments or runs")
    table.add_argument("ids", nargs="+", metavar="ID", help="or a folder that run has filled")
    table.add_argument("--format", choices=["markdown", "csv", "latex", "json", "html"], default="markdown")
    importing = commands.add_parser("import", help="put a folder that run has filled on a server, and print its id")
    bundle = commands.add_parser("bundle", help="pack such a folder's file, code, results, table and figures")
    bundle.add_argument("--out", type=Path, metavar="FILE.zip", help="default: DIR/bundle.zip")
    for command in (importing, bundle):
        command.add_argument("folder", type=Path, metavar="DIR")
    verify = commands.add_parser("verify", help="recompute a bundle's table from its matrices")
    verify.add_argument("bundle", type=Path)
    verify.add_argument("--rerun", action="store_true", help="train again too, which runs the bundle's own code")
    verify.add_argument("--data", type=Path, default=Path(), metavar="DIR", help="where its paths start from")
    for command in (table, bundle):
        command.add_argument("--protocol", help="default: the runs' own")
        command.add_argument("--baseline", help="a method, or a row's label; default: finetune")
    for command in (serve, worker, run, verify):
        command.add_argument("--slots", type=_positive, help="runs at a time; default: one per GPU, or by the cores")
    for command in (submit, watch, table, importing):
        url = os.environ.get("RETENTIA_URL", "http://127.0.0.1:8000")
        command.add_argument("--url", default=url, help="default: RETENTIA_URL, or http://127.0.0.1:8000")

    train.add_argument("--preset", default="demo", help="default: demo")
    submit.add_argument("--preset", help="default: demo")
    inspect.add_argument("--preset", help="split as this preset does")
    for command in (train, inspect, submit):
        command.add_argument("--set", action="append", default=[], metavar="KEY=VALUE", help="as in method.name=edsr")
    _add_model(commands.add_parser("model", help="keep a model learning, and use it, with no server"))
    return parser


def _positive(text: str) -> int:
    if not text.isdecimal() or not int(text):
        raise argparse.ArgumentTypeError("give a number from 1 up")
    return int(text)


def _add_user(user: argparse.ArgumentParser) -> list[argparse.ArgumentParser]:
    actions, roles = (
        user.add_subparsers(dest="action", required=True, metavar="ACTION"),
        ["viewer", "member", "administrator"],
    )
    add = actions.add_parser("add", help="make one; the password is asked for, or read from standard input")
    add.add_argument("--role", choices=roles, help="default: member, or administrator for the first")
    password = actions.add_parser("password", help="set a new password, which ends their sessions")
    role, remove = (
        actions.add_parser("role", help="set the role"),
        actions.add_parser("remove", help="what they made stays"),
    )
    for parser in (add, password, role, remove):
        parser.add_argument("name")
    role.add_argument("role", choices=roles)
    return [add, password, role, remove, actions.add_parser("list", help="list them")]


def _add_model(model: argparse.ArgumentParser) -> None:
    actions = model.add_subparsers(dest="action", required=True, metavar="ACTION")

    def action(name: str, about: str) -> argparse.ArgumentParser:
        parser = actions.add_parser(name, help=about)
        parser.add_argument("folder", metavar="DIR", help="the model's")
        return parser

    create = action("create", "make one, from a preset or a finished run")
    origin = create.add_mutually_exclusive_group()
    origin.add_argument("--preset", default="pretrained", help="default: pretrained")
    origin.add_argument("--run", metavar="DIR", help="as given to train --out")
    update = action("update", "learn a batch; a version that passes the check goes live")
    update.add_argument("path", help="a folder, an archive, NumPy's arrays or a table, with any share of labels")
    update.add_argument("--name", help="the batch's; default: the path's own")
    label = action("label", "take labels for ids; with no file, list the samples that are most worth labelling")
    label.add_argument("file", nargs="?", help="a table of ids and labels")
    predict = action("predict", "classify a file, or all files under a folder")
    predict.add_argument("paths", nargs="+", metavar="PATH")
    erase = action("erase", "take samples out of every version")
    erase.add_argument("ids", nargs="*", metavar="ID", help="as in january/cat/12.png")
    erase.add_argument("--batch", action="append", default=[], metavar="NAME", help="all of its samples")
    promote = action("promote", "make a version live; also how to roll back")
    promote.add_argument("version", type=int)
    export = action("export", "write a version as ONNX, or the map that carries its parent's vectors to it")
    export.add_argument("--onnx", metavar="FILE")
    export.add_argument("--map", metavar="FILE", help="an .npz")
    show = action("show", "list its versions")
    for parser in (create, update):
        parser.add_argument("--set", action="append", default=[], metavar="KEY=VALUE")
    for parser in (create, update, label, erase):
        parser.add_argument("--plugin", dest="plugins", action="append", type=Path, metavar="FILE")
    for parser in (predict, export):
        parser.add_argument("--version", type=int, help="default: the live one")
    for parser in (update, label, predict, erase, promote, show):
        parser.add_argument("--json", action="store_true", help="print JSON")


def main(arguments: list[str] | None = None) -> int:
    if isinstance(sys.stdout, io.TextIOWrapper):  # A terminal that lacks a character gets its code.
        sys.stdout.reconfigure(errors="backslashreplace")
    options = _parser().parse_args(arguments)
    from retentia.shared.errors import RetentiaError

    try:
        code = import_module(f"{__name__}.commands.{options.command}").run(options) or 0
        sys.stdout.flush()
        return code
    except RetentiaError as error:
        print(f"retentia: {error}", file=sys.stderr)
        return 2
    except KeyboardInterrupt:
        return 130
    except BrokenPipeError:  # As in `retentia table | head`. Python flushes once more as it exits.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 141
