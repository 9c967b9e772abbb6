"""`retentia webhook`: a server's webhooks, for an administrator. A delivery that is tried and fails exits with 1."""

import getpass
import json
import sys
from argparse import ArgumentParser, Namespace
from typing import Any

from retentia.cli import flags
from retentia.client import Client, Json

_ACTIONS = {
    "add": "make one, and print its secret",
    "list": "list them",
    "change": "set its name, receiver or events, or give it a new secret",
    "pause": "tell it of nothing for now",
    "resume": "tell it of what happens from now on",
    "remove": "its log goes too",
    "test": "send it a test event",
    "log": "list the deliveries, newest first",
    "retry": "send a delivery again",
}
_RECEIVER = "its URL; with - that is asked for, or read from standard input, which keeps it out of your shell's history"


def add_arguments(parser: ArgumentParser) -> None:
    actions = parser.add_subparsers(dest="action", required=True, metavar="ACTION")
    own = {name: actions.add_parser(name, help=about) for name, about in _ACTIONS.items()}
    own["add"].add_argument("name")
    own["add"].add_argument("receiver", nargs="?", default="-", help=_RECEIVER)
    for name in ("change", "pause", "resume", "remove", "test"):
        own[name].add_argument("id", help="the webhook's")
    own["change"].add_argument("--name")
    own["change"].add_argument("--receiver", help=_RECEIVER)
    own["change"].add_argument("--new-secret", action="store_true")
    for name in ("add", "change"):
        own[name].add_argument("--event", action="append", help="as in job.failed; may be given again; at first, all")
    own["log"].add_argument("id", nargs="?", help="one webhook's; default: all")
    own["log"].add_argument("--limit", type=int, default=50)
    own["retry"].add_argument("id", help="the delivery's")
    for action in own.values():
        action.add_argument("--json", action="store_true", help="print JSON")
        flags.url(action)


def run(options: Namespace) -> int:
    reply = _perform(Client(options.url), options)
    if options.json:
        print(json.dumps(reply, indent=1))
    else:
        for one in reply if isinstance(reply, list) else filter(None, [reply]):
            print(_delivery_line(one) if "attempts" in one else _webhook_lines(one))
    return int(options.action in ("test", "retry") and reply["status"] != "delivered")


def _perform(client: Client, options: Namespace) -> Any:
    match options.action:
        case "add":
            return client.add_webhook(options.name, _receiver(options.receiver), options.event)
        case "change":
            changes = {"name": options.name, "url": options.receiver and _receiver(options.receiver)}
            return client.change_webhook(options.id, **changes, events=options.event, new_secret=options.new_secret)
        case "pause" | "resume":
            return client.change_webhook(options.id, is_active=options.action == "resume")
        case "remove":
            return client.remove_webhook(options.id)
        case "test":
            return client.test_webhook(options.id)
        case "log":
            return client.deliveries(options.id, options.limit)
        case "retry":
            return client.redeliver(options.id)
    return client.webhooks()


def _receiver(given: str) -> str:
    if given != "-":
        return given
    return getpass.getpass("The receiver's URL: ") if sys.stdin.isatty() else sys.stdin.readline()


def _webhook_lines(one: Json) -> str:
    cells = one["id"], one["name"], one["origin"], "active" if one["is_active"] else "paused", ",".join(one["events"])
    return "\t".join(cells) + (f"\nIts secret, which is not shown again: {one['secret']}" if one["secret"] else "")


def _delivery_line(one: Json) -> str:
    cells = one["id"], one["created_at"][:19] + "Z", one["event"], one["status"], one["outcome"] or "-", one["text"]
    return "\t".join(cells)
