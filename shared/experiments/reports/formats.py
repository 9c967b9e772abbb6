"""The table as CSV, Markdown and LaTeX. Whatever users typed stays text in each."""

import re
import unicodedata
from typing import Any

from retentia.shared import spreadsheets
from retentia.shared.experiments.reports.table import Table, TableRow

_FIGURES = ("n", "acc_mean", "acc_std", "fgt_mean", "fgt_std", "seconds_mean", "untrained", "raw", "majority")
_INCREMENTAL = {"last_acc": "Last", "average_acc": "Average", "task_il": "Task-IL"}
_DIFFERENCE = ("mean", "low", "high", "n")
_NAMES = {"retrieval": ("Retrieval", "Chance"), "roc-auc": ("ROC-AUC", "Chance")}
_LATEX = {character: f"\\{character}" for character in "&%$#_{}"} | {
    "\\": r"\textbackslash{}",
    "~": r"\textasciitilde{}",
    "^": r"\textasciicircum{}",
    "<": r"\textless{}",
    ">": r"\textgreater{}",
    "|": r"\textbar{}",
    "[": "{[}",  # At the start of a row, it would be an argument of the line break before it.
    "*": "{*}",
    "±": r"$\pm$",
    "·": r"$\cdot$",
    "°": r"$^\circ$",
    "–": "--",
    "ß": r"\ss{}",
}
_LATEX_ACCENTS = dict(zip("\u0300\u0301\u0302\u0303\u0308\u0327\u030a\u030c", "`'^~\"crv", strict=True))


def as_csv(table: Table) -> str:
    """Unrounded."""
    keys = list(dict.fromkeys(key for row in table.rows for key in row.options))
    incremental = [f"{name}_{part}" for name in _incremental(table) for part in ("mean", "std")]
    lines: list[list[Any]] = [
        [
            "label",
            "method",
            *keys,
            "protocol",
            *_FIGURES,
            *(f"difference_{part}" for part in _DIFFERENCE),
            "published_acc",
            "published_fgt",
            "group",
            "verdict",
            "pretrained",
            "difference_p_holm",
            "budget",
            *incremental,
        ]
    ]
    for row in table.rows:
        cells = [row.label, row.method, *map(row.options.get, keys), table.protocol]
        cells += [getattr(row, name) for name in _FIGURES] + [
            getattr(row.difference, part, None) for part in _DIFFERENCE
        ]
        cells += [row.published[0].acc, row.published[0].fgt] if row.published else [None, None]
        cells += [table.groups[row.group].title, table.groups[row.group].verdict, row.pretrained]
        cells += [row.difference and row.difference.p_holm, table.budget, *(getattr(row, name) for name in incremental)]
        lines.append(cells)
    return spreadsheets.as_csv(lines)


def as_markdown(table: Table) -> str:
    heading, *body = ([_markdown(cell) for cell in line] for line in printed(table))
    lines = [heading, [":--", *["--:"] * (len(heading) - 1)], *body]
    return "".join(f"| {' | '.join(line)} |\n" for line in lines) + "".join(
        f"\n{_markdown(text)}\n" for text in (caption(table), *verdicts(table))
    )


def as_latex(table: Table) -> str:
    """A `table` that needs no package."""
    heading, *body = (" & ".join(map(_latex, line)) + r" \\" for line in printed(table))
    columns = "l" + "r" * (len(printed(table)[0]) - 1)
    lines = [
        r"\begin{table}",
        r"\centering",
        rf"\caption{{{_latex(' '.join([caption(table), *verdicts(table)]))}}}",
        rf"\begin{{tabular}}{{{columns}}}",
    ]
    return "\n".join([*lines, r"\hline", heading, r"\hline", *body, r"\hline", r"\end{tabular}", r"\end{table}", ""])


WRITERS = {"csv": as_csv, "markdown": as_markdown, "latex": as_latex}


def caption(table: Table) -> str:
    labels = {row.id: row.label for row in table.rows}
    text = (
        f"Protocol: {table.protocol}, on the {' or '.join(table.scored_on) or 'test'} set. Mean ± sample standard "
        "deviation over n seeds. The difference is to {}, paired by seed, with its 95% confidence interval. "
        "The verdict has Holm's correction for the number of rows."
    ) + (f" {table.budget}" if table.budget else "")
    if _incremental(table):
        text += (
            " Acc is a mean over tasks. Last is class-IL over all test samples, and Average the mean of that after "
            "each task."
        )
    if len(table.groups) == 1:
        return text.replace("{}", labels[table.groups[0].baseline]) + f" {table.groups[0].conditions}".rstrip()
    groups = (
        f"Group {number}: {group.title}; its baseline is {labels[group.baseline]}. {group.conditions}".rstrip()
        for number, group in enumerate(table.groups, 1)
    )
    return " ".join([text.replace("{}", "the group's baseline"), "Only rows of one group can be compared.", *groups])


def verdicts(table: Table) -> list[str]:
    return [
        f"In group {number}, {group.verdict}" if len(table.groups) > 1 else group.verdict
        for number, group in enumerate(table.groups, 1)
        if group.verdict
    ]


def printed(table: Table) -> list[list[str]]:
    """The heading, then each row, as rounded text."""
    has_published, incremental = any(row.published for row in table.rows), _incremental(table)
    score, chance = _NAMES.get(table.protocol, ("Acc", "Majority"))
    floor = " or ".join(dict.fromkeys("Pretrained" if row.pretrained else "Untrained" for row in table.rows if row.n))
    floor = floor or "Untrained"
    heading = [
        "Run",
        "n",
        score,
        *incremental.values(),
        "Fgt",
        "Difference",
        floor,
        "Raw",
        chance,
        "Time (s)",
        "Published Acc",
    ]
    lines = [heading] + [
        [
            row.label,
            str(row.n),
            _spread(row.acc_mean, row.acc_std),
            *(_spread(getattr(row, f"{name}_mean"), getattr(row, f"{name}_std")) for name in incremental),
            _spread(row.fgt_mean, row.fgt_std),
            _difference(row),
            *(_spread(floor) for floor in (row.untrained, row.raw, row.majority)),
            "–" if row.seconds_mean is None else f"{row.seconds_mean:.0f}",
            "; ".join(f"{_spread(one.acc, one.acc_std)} ({one.source})" for one in row.published) or "–",
        ]
        for row in table.rows
    ]
    lines = lines if has_published else [line[:-1] for line in lines]
    groups = ["Group", *(str(row.group + 1) for row in table.rows)]
    return [[*line, group] for line, group in zip(lines, groups, strict=True)] if len(table.groups) > 1 else lines


def _incremental(table: Table) -> dict[str, str]:
    """The class-incremental figures that the table has, and their headings."""
    return _INCREMENTAL if any(row.last_acc_mean is not None for row in table.rows) else {}


def _spread(mean: float | None, std: float | None = None) -> str:
    return "–" if mean is None else f"{mean:.2f}" + ("" if std is None else f" ± {std:.2f}")


def _difference(row: TableRow) -> str:
    if (gap := row.difference) is None:
        return "–"
    return f"{gap.mean:+.2f}" + ("" if gap.low is None else f" ({gap.low:+.2f} to {gap.high:+.2f})")


def _markdown(text: str) -> str:
    return re.sub(r"([\\`*_\[\]<>|&~$@]|(?<=www)\.|:(?=//))", r"\\\1", " ".join(text.split()))


def _latex(text: str) -> str:
    return "".join(map(_latex_character, unicodedata.normalize("NFC", " ".join(text.split()))))


def _latex_character(character: str) -> str:
    """What pdfLaTeX has no glyph for is written as its code point."""
    if character in _LATEX or (character.isascii() and character.isprintable()):
        return _LATEX.get(character, character)
    letter, *marks = list(unicodedata.normalize("NFD", character))
    if letter.isascii() and len(marks) == 1 and marks[0] in _LATEX_ACCENTS:
        return f"\\{_LATEX_ACCENTS[marks[0]]}{{{letter}}}"
    return f"(U+{ord(character):04X})"
