"""What a reader must know to judge a score, besides its protocol's name."""

from retentia.shared.parts.catalog import KNOWN, Parts
from retentia.shared.spec import Spec
from retentia.shared.spec.data import DataOptions
from retentia.shared.spec.rules import answers_by_head, is_pretrained, modality_of

WITHOUT_COPIES = "-without-copies"
"""After a protocol's name: that score on the test samples that have no copy among the training samples."""
_BY_NEIGHBOURS = ("within-task", "all-seen", "roc-auc")


def conditions(spec: Spec, measure: str, parts: Parts = KNOWN) -> str:
    """A sentence on the classifier behind this measure, and on how the data was thinned or spoilt."""
    protocol, data, k = measure.removesuffix(WITHOUT_COPIES), spec.data, spec.evaluation.neighbours
    own = spec.score.items() if protocol == spec.evaluation.protocol else []
    labelled = data.labelled and (f"{data.labelled:g}" if data.labelled >= 1 else f"{_percent(data.labelled)} of the")
    raw = spec.evaluation.other_scores and parts.fact("score", protocol, "raw_floor")
    by_head = parts.fact("score", protocol, "reads_answers") and answers_by_head(spec.flat(), parts)
    phrases = [
        parts.title("score", protocol) + (f" with k = {k}" if protocol in _BY_NEIGHBOURS else ""),
        by_head and f"answered by {parts.title('score', spec.evaluation.protocol).lower()}",
        *(f"{name} = {value}" for name, value in own if value is not None),
        protocol != measure and "only test samples with no copy in training",
        labelled and f"{labelled} label{'s' * (data.labelled != 1)} a class",
        data.per_class and f"at most {data.per_class:,} training samples a class",
        data.test_per_class and f"at most {data.test_per_class:,} test samples a class",
        data.label_noise and f"{_percent(data.label_noise)} wrong labels",
        data.task_overlap and f"{_percent(data.task_overlap)} overlap between tasks",
        data.group and f"held out by {data.group}",
        is_pretrained(spec, parts) and modality_of(spec, parts) == "images" and _images(data),
        raw and f"Raw is a kNN {'within each task' if raw == 'within-task' else 'over all tasks'} with k = {k}",
    ]
    return "; ".join(phrase for phrase in phrases if isinstance(phrase, str)) + "."


def _images(data: DataOptions) -> str:
    square = {"pad": "the padded image", "squash": "the whole image"}.get(data.fit, "the central square")
    share = data.fitting.share
    return f"{f'the middle {share:.0%} of ' * (share < 1)}{square} at {data.side} px"


def _percent(share: float) -> str:
    return f"{100 * share:g}%"
