"""`torch.compile` for the encoder's passes in a training step, with CUDA graphs on a GPU."""

import torch
from torch import Tensor

from retentia.worker.engine.networks.encoder import Encoder, Output, Pass, plain_pass

_STEPS_THAT_REPAY = 5000


def choose_pass(wanted: str, device: torch.device, steps: int, batch: int = 0) -> Pass:
    """The plain or the compiled pass. `auto` leaves the CPU alone, whose convolutions compile to the same."""
    repays = device.type == "cuda" and steps >= _STEPS_THAT_REPAY
    return plain_pass if wanted == "off" or (wanted == "auto" and not repays) else CompiledPass(device, batch)


class CompiledPass:
    """A full batch has graphs of its own. All other sizes share one, since a memory's size changes all the time."""

    def __init__(self, device: torch.device, batch: int) -> None:
        torch.compiler.reset()  # An earlier run's shapes would count against the limit on recompiling.
        self._batch = batch
        self._full = torch.compile(plain_pass, dynamic=False, mode="reduce-overhead" if device.type == "cuda" else None)
        self._any = torch.compile(_any_size)
        self.failure: str | None = None
        """Why it has fallen back to the plain pass."""

    def __call__(self, encoder: Encoder, x: Tensor) -> Output:
        if self.failure or len(x) == 1:
            return plain_pass(encoder, x)
        is_full = len(x) == (self._batch if encoder.training else 2 * self._batch)  # A teacher takes both views.
        if not is_full:
            torch._dynamo.maybe_mark_dynamic(x, 0)
        try:
            # The backward pass is compiled here too, so that its failure is caught.
            with (
                torch._dynamo.config.patch(fail_on_recompile_limit_hit=True),
                torch._functorch.config.patch(force_non_lazy_backward_lowering=True),
            ):
                return (self._full if is_full else self._any)(encoder, x)
        except (torch._dynamo.exc.TorchDynamoException, torch._dynamo.exc.FailOnRecompileLimitHit) as error:
            self.failure = " ".join(str(error).partition("\n\n")[0].split())[:300]
            return plain_pass(encoder, x)


def _any_size(encoder: Encoder, x: Tensor) -> Output:
    """The compiler keeps its graphs by function, so this is not `plain_pass`."""
    return encoder(x)
