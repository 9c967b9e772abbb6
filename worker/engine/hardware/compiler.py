"""`torch.compile` for the encoder's passes in a training step, with CUDA graphs on a GPU."""

import torch
from torch import Tensor

from retentia.worker.engine.networks.encoder import Encoder, Output, Pass, plain_pass

_STEPS_THAT_REPAY = 5000


def choose_pass(wanted: str, device: torch.device, steps: int) -> Pass:
    """`auto` leaves the CPU alone: its time goes to convolutions, which the compiler hands to the same library."""
    repays = device.type == "cuda" and steps >= _STEPS_THAT_REPAY
    if wanted == "off" or (wanted == "auto" and not repays):
        return plain_pass
    torch.compiler.reset()  # An earlier run's shapes would count against the limit on recompiling.
    compiled = torch.compile(plain_pass, dynamic=False, mode="reduce-overhead" if device.type == "cuda" else None)

    def run(encoder: Encoder, x: Tensor) -> Output:
        # A compiler that fails leaves the plain pass. The backward pass is compiled here too, so that this covers it.
        with (
            torch._dynamo.config.patch(suppress_errors=True),
            torch._functorch.config.patch(force_non_lazy_backward_lowering=True),
        ):
            return compiled(encoder, x)

    return run
