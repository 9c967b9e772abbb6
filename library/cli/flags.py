"""Flags that mean the same in several commands."""

from argparse import ArgumentParser, ArgumentTypeError
from pathlib import Path


def home(parser: ArgumentParser) -> None:
    parser.add_argument("--home", type=Path, metavar="DIR", help="where everything is kept")


def service(parser: ArgumentParser) -> None:
    home(parser)
    parser.add_argument("--data-root", type=Path, metavar="DIR", help="where your data is; default: HOME/data")
    plugins(parser)
    slots(parser)


def plugins(parser: ArgumentParser) -> None:
    about = "a Python file that adds methods or other parts; installed ones load by themselves"
    parser.add_argument("--plugin", dest="plugins", action="append", type=Path, metavar="FILE", help=about)


def slots(parser: ArgumentParser) -> None:
    parser.add_argument("--slots", type=_positive, help="runs at a time; default: one per GPU, or by the cores")


def url(parser: ArgumentParser) -> None:
    parser.add_argument("--url", help="default: RETENTIA_URL, or http://127.0.0.1:8000")


def overrides(parser: ArgumentParser) -> None:
    parser.add_argument("--set", action="append", default=[], metavar="KEY=VALUE", help="as in method.name=edsr")


def comparison(parser: ArgumentParser) -> None:
    parser.add_argument("--protocol", help="default: the runs' own")
    parser.add_argument("--baseline", help="a method, or a row's label; default: finetune")


def _positive(text: str) -> int:
    if not text.isdecimal() or not int(text):
        raise ArgumentTypeError("give a number from 1 up")
    return int(text)
