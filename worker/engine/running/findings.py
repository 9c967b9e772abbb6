"""Warnings that a run's own options and measurements give cause for."""

from retentia.shared.results.metrics import Scores, mean
from retentia.shared.results.result import Health
from retentia.worker.engine.evaluation.health import has_collapsed
from retentia.worker.engine.learning.learner import Learner
from retentia.worker.engine.modalities.base import Views
from retentia.worker.engine.running.run import Run

_WORK_FOR_A_GPU = 3e13  # Weights times samples. `paper-cifar10` has four times as much, and `laptop` a 600th.


def training_warnings(
    within_task: Scores | None,
    health: list[Health],
    learned: list[int],
    learner: Learner | None = None,
    own: Scores | None = None,
) -> list[str]:
    """One warning of each kind, for its latest case. `own` are the scores of the run's protocol."""
    is_pretrained = bool(learner and learner.method.encoder.backbone.base)
    encoder, found = "untouched pretrained" if is_pretrained else "untrained", {}

    def compare(when: str, protocol: str, acc: float | None, floor: float | None) -> None:
        if acc is not None and floor is not None and acc < floor:
            found["below the floor"] = (
                f"{when} the {protocol} score, {acc:.2f}, is below the {encoder} encoder's {floor:.2f}. "
                + _likely_cause(learner, is_pretrained)
            )

    for row, (count, state) in enumerate(zip(learned, health, strict=False)):
        if has_collapsed(state):
            is_trained = not learner or learner.spec.model.tuning != "frozen"
            found["collapse"] = (
                f"The encoder is collapsing: after task {count} its embeddings have a spread of {state.spread:.3f} and "
                f"an effective rank of {state.effective_rank:.1f}. Check that the samples differ"
                + (", train for longer, or try a lower learning rate or another objective." if is_trained else ".")
            )
        if within_task:
            floor = mean(within_task.untrained[:count])
            compare(f"After task {count}", "within-task", within_task.acc_by_row[row], floor)
    if learner and own and len(health) == len(learned):  # The floor of a score that pools tasks is that of the end.
        compare(f"After task {learned[-1]}", learner.spec.evaluation.protocol, own.acc, mean(own.untrained))
    return list(found.values())


def _likely_cause(learner: Learner | None, is_pretrained: bool) -> str:
    if learner and is_pretrained:
        tuning = "frozen" if learner.spec.model.tuning == "lora" else "frozen or lora"
        return f"Training undid some of what it knew: set model.tuning to {tuning}, or lower the learning rates."
    if learner and learner.method.generates:
        return "A generative model learns its features slowly: give it thousands of steps a task."
    return learner.method.samples.views.shortcut if learner else Views.shortcut


def pairing_warnings(run: Run) -> list[str]:
    method, objective = run.spec.method.name, run.spec.objective.name
    if objective not in run.method.poor_with:
        return []
    return [f"{method} is known to learn badly with {objective}. Use another objective, such as simclr."]


def hardware_warnings(run: Run) -> list[str]:
    warnings, steps = [], sum(stage.steps for stage in run.stages)
    weights = sum(weight.numel() for weight in run.method.encoder.backbone.parameters())
    if run.device.type == "cpu" and weights * steps * run.spec.train.batch_size > _WORK_FOR_A_GPU:
        warnings.append(
            f"This run needs a GPU, and is on a CPU, where its {steps:,} steps may take days. See retentia doctor."
        )
    if failure := getattr(run.method.forward_pass, "failure", None):
        warnings.append(f"torch.compile failed, which costs only speed: {failure} See retentia doctor.")
    return warnings
