"""A second device, made in Python. It computes on the CPU, refuses to mix with it, and counts copies and waits.

A backend cannot be taken out of torch again, so this is for a process of its own.
"""

from collections import Counter
from contextlib import contextmanager, nullcontext
from types import SimpleNamespace

import torch
from torch.utils._python_dispatch import TorchDispatchMode, return_and_correct_aliasing
from torch.utils.backend_registration import _DummyBackendModule, _setup_privateuseone_for_python_backend

from retentia.worker.engine.hardware import device as hardware
from retentia.worker.engine.sampling import randomness

aten = torch.ops.aten
traffic = Counter()
"""`copies` to the device, and `waits` for it."""
_generator = torch.Generator()
_generator.seed()  # As a GPU's, it starts from the clock.
_NEED_VALUES = {aten._local_scalar_dense, aten.nonzero, aten.equal, aten.masked_select, aten.bincount}
_TAKE_HOST_INDICES = {aten.index, aten.index_put, aten.index_put_, aten._index_put_impl_}


class _Backend(_DummyBackendModule):
    manual_seed = manual_seed_all = staticmethod(_generator.manual_seed)

    def get_rng_state(self, device=None):
        return _generator.get_state()

    def set_rng_state(self, state, device=None):
        _generator.set_state(state)

    def get_amp_supported_dtype(self):
        return [torch.bfloat16]


_setup_privateuseone_for_python_backend("simulated", _Backend())
DEVICE = torch.device("simulated", 0)


class Remote(torch.Tensor):
    __torch_function__ = torch._C._disabled_torch_function_impl

    def __new__(cls, values):
        assert values.dtype != torch.float64, "MPS has no float64."
        layout = {"strides": values.stride(), "storage_offset": values.storage_offset(), "dtype": values.dtype}
        remote = torch.Tensor._make_wrapper_subclass(cls, values.shape, device=DEVICE, **layout)
        remote.on_host = values
        return remote

    @classmethod
    def __torch_dispatch__(cls, operation, types, args=(), kwargs=None):
        return _compute(operation, args, kwargs or {})

    def __tensor_flatten__(self):
        return ["on_host"], None

    @staticmethod
    def __tensor_unflatten__(inner, *_):
        return Remote(inner["on_host"])

    def __deepcopy__(self, memo):
        copy = memo[id(self)] = Remote(self.on_host.clone()).requires_grad_(self.requires_grad)
        copy._is_param = getattr(self, "_is_param", False)
        return copy

    def __repr__(self):
        return f"Remote({self.on_host!r})"

    def tolist(self):
        return self.cpu().tolist()

    def numpy(self, force=False):
        assert force, "A device's tensor is no array. Copy it to the CPU first."
        return self.detach().cpu().numpy()


def _mapped(change, value):
    """An operation's arguments or results with each tensor changed. torch's own tree_map is several times as slow."""
    if isinstance(value, list | tuple):
        return type(value)([_mapped(change, item) for item in value])
    if isinstance(value, dict):
        return {key: _mapped(change, item) for key, item in value.items()}
    return change(value) if isinstance(value, torch.Tensor) else value


def _compute(operation, args, kwargs):
    tensors = []
    host_args, host_kwargs = _mapped(lambda one: tensors.append(one) or getattr(one, "on_host", one), (args, kwargs))
    has_remote, target = any(isinstance(one, Remote) for one in tensors), kwargs.get("device")
    stays = has_remote if target is None else target.type == DEVICE.type
    if not (has_remote or stays):
        return operation(*args, **kwargs)
    _account(
        operation.overloadpacket,
        args,
        [one for one in tensors if one.ndim and not isinstance(one, Remote)],
        stays,
        target,
    )
    host_kwargs |= {"device": torch.device("cpu")} if target is not None else {}
    with _own_random_numbers() if torch.Tag.nondeterministic_seeded in operation.tags else nullcontext():
        result = operation(*host_args, **host_kwargs)
    returns = operation._schema.returns
    if torch.Tag.inplace_view in operation.tags:
        return return_and_correct_aliasing(operation, args, kwargs, Remote(result))
    if len(returns) == 1 and returns[0].alias_info and returns[0].alias_info.is_write:
        return kwargs.get("out", args[0])
    return _mapped(Remote, result) if stays else result


def _account(kind, args, on_host, stays, target):
    if kind is aten.copy_:
        traffic["copies" if isinstance(args[0], Remote) else "waits"] += (
            len({isinstance(one, Remote) for one in args[:2]}) - 1
        )
    elif kind is aten._to_copy:
        traffic["copies" if stays else "waits"] += isinstance(args[0], Remote) != stays
    elif kind in _TAKE_HOST_INDICES and isinstance(args[0], Remote) and {*map(id, on_host)} <= {*map(id, args[1])}:
        traffic["copies"] += len(on_host)
        traffic["waits"] += any(index is not None and index.dtype == torch.bool for index in args[1])
    elif on_host and target is None:
        raise RuntimeError(f"{kind} mixes the CPU's tensors with the device's.")
    traffic["waits"] += kind in _NEED_VALUES


@contextmanager
def _own_random_numbers():
    with torch.random.fork_rng(devices=[]):
        torch.set_rng_state(_generator.get_state())
        yield
        _generator.set_state(torch.get_rng_state())


class _Factories(TorchDispatchMode):
    """They have no tensor of ours among their arguments."""

    def __torch_dispatch__(self, operation, types, args=(), kwargs=None):
        return _compute(operation, args, kwargs or {})


def _receive(source, target, non_blocking=False):
    traffic["copies"] += 1
    target.on_host.copy_(getattr(source, "on_host", source))
    return target


# torch.tensor and indices in lists never pass through Python's dispatch.
_kernels = torch.library.Library("aten", "IMPL")
for _name, _kernel in {
    "empty.memory_format": lambda size, dtype=None, **_: Remote(torch.empty(size, dtype=dtype)),
    "empty_strided": lambda size, stride, dtype=None, **_: Remote(torch.empty_strided(size, stride, dtype=dtype)),
    "fill_.Scalar": lambda remote, value: (remote.on_host.fill_(value), remote)[1],
    "_copy_from": _receive,
}.items():
    _kernels.impl(_name, _kernel, "PrivateUse1")


def plugged_in():
    """A context in which `train.device=auto` takes it."""
    hardware._candidates = lambda: [DEVICE, torch.device("cpu")]
    original = torch.Generator
    randomness.torch = SimpleNamespace(**vars(torch) | {"Generator": lambda device: original()})
    torch.autograd.set_multithreading_enabled(False)
    return _Factories()
