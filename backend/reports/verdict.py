"""Was it worth it? Three plain comparisons, each against the seeds' noise."""

from typing import Literal

from pydantic import BaseModel

from retentia.backend.reports.statistics import Difference

Outcome = Literal["better", "worse", "unclear", "one seed", "not measured"]
_PHRASES: dict[Outcome, str] = {
    "better": "beats {}",
    "worse": "is worse than {}",
    "unclear": "is within the seeds' noise of {}",
    "one seed": "needs more seeds to be told from {}",
}


class Finding(BaseModel):
    against: str
    outcome: Outcome
    difference: Difference | None
    why_not: str | None = None
    """Why it was not measured."""


def judge(against: str, difference: Difference | None, why_not: str | None = None) -> Finding:
    outcome: Outcome
    if difference is None:
        outcome = "not measured"
    elif difference.low is None or difference.high is None:
        outcome = "one seed"
    else:
        outcome = "better" if difference.low > 0 else "worse" if difference.high < 0 else "unclear"
    return Finding(against=against, outcome=outcome, difference=difference, why_not=None if difference else why_not)


def sentence(label: str, findings: list[Finding]) -> str | None:
    clauses = []
    for outcome, phrase in _PHRASES.items():
        subjects = [
            f"{f.against} ({f.difference.mean:+.2f})" for f in findings if f.outcome == outcome and f.difference
        ]
        if subjects:
            clauses.append(phrase.format(_listed(subjects, " and ")))
    return f"{label} {_listed(clauses, ', and ')}." if clauses else None


def _listed(parts: list[str], last_joint: str) -> str:
    return last_joint.join(filter(None, [", ".join(parts[:-1]), parts[-1]]))
