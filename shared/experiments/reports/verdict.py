"""Was it worth it? Three plain comparisons, each against the seeds' noise."""

from typing import Literal

from pydantic import BaseModel

from retentia.shared.experiments.reports.statistics import ALPHA, MOST_SEEDS, Difference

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
        p = difference.p if difference.p_holm is None else difference.p_holm
        is_real = not difference.low <= 0 <= difference.high and (p or 0) < ALPHA
        outcome = "unclear" if not is_real else "better" if difference.mean > 0 else "worse"
    return Finding(against=against, outcome=outcome, difference=difference, why_not=None if difference else why_not)


def sentence(label: str, findings: list[Finding]) -> str | None:
    clauses = []
    for outcome, phrase in _PHRASES.items():
        subjects = [
            f"{f.against} ({f.difference.mean:+.2f})" for f in findings if f.outcome == outcome and f.difference
        ]
        if subjects:
            clauses.append(phrase.format(_listed(subjects, " and ")))
    still_open = [
        (f"about {gap.seeds_needed}" if gap.seeds_needed else f"over {MOST_SEEDS}") + f" against {finding.against}"
        for finding in findings
        if finding.outcome == "unclear" and (gap := finding.difference) and gap.p_holm is not None
    ]
    advice = f" Seeds needed to settle it: {_listed(still_open, ' and ')}." if still_open else ""
    return f"{label} {_listed(clauses, ', and ')}.{advice}" if clauses else None


def _listed(parts: list[str], last_joint: str) -> str:
    return last_joint.join(filter(None, [", ".join(parts[:-1]), parts[-1]]))
