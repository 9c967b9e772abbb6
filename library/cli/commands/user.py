"""`retentia user`. It works on the database itself, so it needs no login."""

import getpass
import sys
from argparse import ArgumentParser, Namespace
from typing import get_args

from sqlalchemy import select

from retentia.cli import flags
from retentia.cli.commands.migrate import migrate
from retentia.cli.startup import prepare
from retentia.shared.db import accounts
from retentia.shared.db.database import Database
from retentia.shared.db.tables import UserRow
from retentia.shared.errors import InputError


def add_arguments(parser: ArgumentParser) -> None:
    actions, roles = parser.add_subparsers(dest="action", required=True, metavar="ACTION"), get_args(accounts.Role)
    add = actions.add_parser("add", help="make one; the password is asked for, or read from standard input")
    add.add_argument("--role", choices=roles, help="default: member, or administrator for the first")
    password = actions.add_parser("password", help="set a new password, which ends their sessions")
    role = actions.add_parser("role", help="set the role")
    for action in (add, password, role, actions.add_parser("remove", help="what they made stays")):
        action.add_argument("name")
        flags.home(action)
    role.add_argument("role", choices=roles)
    flags.home(actions.add_parser("list", help="list them"))


def run(options: Namespace) -> None:
    migrate(settings := prepare(options))
    password = accounts.hashed(_asked_for()) if options.action in ("add", "password") else None
    role, has_token = getattr(options, "role", None), bool(settings.token)
    with Database(settings.database).writing() as session:
        accounts.lock(session)
        if password and options.action == "add":
            usual: accounts.Role = "member" if accounts.any_users(session) else "administrator"
            accounts.add(session, options.name, role or usual, password, has_token)
        elif options.action == "remove":
            accounts.remove(session, options.name, has_token)
        elif options.action != "list":
            accounts.change(session, options.name, role, password, has_token)
        if options.action != "list":
            accounts.record(session, "", f"retentia user {options.action}", f"user {options.name}")
        for user in session.scalars(select(UserRow).order_by(UserRow.name)):
            print(f"{user.name}\t{user.role}")


def _asked_for() -> str:
    if not sys.stdin.isatty():
        return sys.stdin.readline().rstrip("\r\n")
    if (password := getpass.getpass()) != getpass.getpass("Again: "):
        raise InputError("password", "the two differ.")
    return password
