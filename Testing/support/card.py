"""A pretended CUDA card. The CPU does its sums; its storages are marked, and may not mix.

It knows nothing of GloReDi, so it can run any checkout. It holds for the thread that enters it.
"""

import math
import sys
import weakref
from collections import Counter
from contextlib import ExitStack, contextmanager
from pathlib import Path
from unittest.mock import patch

import torch
from torch import Tensor
from torch.nn.utils import clip_grad
from torch.overrides import TorchFunctionMode
from torch.utils._python_dispatch import TorchDispatchMode

CUDA, CPU = torch.device("cuda", 0), torch.device("cpu")
_INDEXING = {"index", "index_put", "index_put_", "_index_put_impl_"}
_WAITING = {"_local_scalar_dense", "equal", "nonzero", "masked_select", "bincount", "_unique2"}
_WAITING |= {"_linalg_eigh", "_linalg_check_errors", "repeat_interleave"}
"""The host needs their result, or its size."""
_NO_KERNEL = ("empty", "new_empty", "_unsafe_view", "_local_scalar_dense", "lift_fresh", "set_")
_FOREACH_TENSORS = 48
"""About as many as one launch of a foreach operation takes."""


def is_on_card(tensor):
    with torch._C.DisableTorchFunction():
        return hasattr(tensor.untyped_storage(), "is_on_card")


def _tensors(*values):
    found = []
    for value in values:
        if isinstance(value, Tensor):
            found.append(value)
        elif isinstance(value, list | tuple):
            found += _tensors(*value)
    return found


class Card:
    """`launches` counts operations, and `waits` what stalls the host, by line in the
    folder `source`.

    `before` is called with the name of each operation, and may raise. Bfloat16 needs capability 8.
    """

    def __init__(self, memory=8 * 2**30, capability=(7, 5), source=None):
        self.memory, self.capability, self._source = memory, capability, source
        self.used = self.peak = 0
        self.launches, self.waits = Counter(), Counter()
        self.before = lambda name: None
        self.makes_tensors = False
        """Whether an operation with no tensor to follow puts its result on the card."""

    @contextmanager
    def plugged_in(self):
        autocast, grouped = torch.autocast.__init__, clip_grad._group_tensors_by_device_and_dtype
        answers = {
            "is_available": lambda: True,
            "get_device_name": lambda *_: "pretended",
            "get_device_capability": lambda *_: self.capability,
            "mem_get_info": lambda *_: (self.memory - self.used, self.memory),
            "get_rng_state": lambda *_: torch.get_rng_state(),
            "set_rng_state": lambda state, *_: torch.set_rng_state(state),
            "_lazy_init": lambda: None,
        }

        def cast(own, device_type, *arguments, **options):
            autocast(own, "cpu", *arguments, **options)

        def group(*arguments):
            return {
                (_tensors(lists)[0].device, dtype): lists
                for (_, dtype), lists in grouped(*arguments).items()
            }

        with ExitStack() as stack:
            stack.enter_context(patch.multiple(torch.cuda, **answers))
            stack.enter_context(patch.object(torch.autocast, "__init__", cast))
            stack.enter_context(patch.object(clip_grad, grouped.__name__, group))
            stack.enter_context(_Calls(self))
            stack.enter_context(_Operations(self))
            yield self

    def take(self, tensor):
        with torch._C.DisableTorchFunction():
            storage = tensor.untyped_storage()
        if hasattr(storage, "is_on_card"):
            return
        if self.used + (size := storage.nbytes()) > self.memory:
            raise torch.cuda.OutOfMemoryError("CUDA out of memory.")
        storage.is_on_card = True
        self.used += size
        self.peak = max(self.peak, self.used)
        weakref.finalize(storage, self._free, size).atexit = False

    def _free(self, size):
        self.used -= size

    def line(self):
        if self._source is None:
            return None
        if node := torch._C._current_autograd_node():
            return node.name()
        frame = sys._getframe()
        while frame and self._source not in frame.f_code.co_filename:
            frame = frame.f_back
        return f"{Path(frame.f_code.co_filename).name}:{frame.f_lineno}" if frame else "elsewhere"


class _Move(torch.autograd.Function):
    @staticmethod
    def forward(ctx, tensor, card, to_card):
        ctx.card, ctx.to_card = card, to_card
        with _making(card, to_card), torch._C.DisableTorchFunction():
            with torch._C._DisableTorchDispatch():
                moved = torch.empty_like(tensor)
            if to_card:
                card.take(moved)
            return moved.copy_(tensor)

    @staticmethod
    def backward(ctx, gradient):
        return _Move.apply(gradient, ctx.card, not ctx.to_card), None, None


@contextmanager
def _making(card, on_card):
    before, card.makes_tensors = card.makes_tensors, on_card
    try:
        yield
    finally:
        card.makes_tensors = before


class _Calls(TorchFunctionMode):
    """What Python sees: a tensor's device, and every way of naming one."""

    def __init__(self, card):
        super().__init__()
        self._card = card

    def __torch_function__(self, function, types, arguments=(), options=None):
        card, name, options = self._card, function.__name__, dict(options or {})
        if name == "__get__":
            asked = getattr(function.__self__, "__name__", "")
            if asked in ("device", "is_cuda", "is_cpu") and is_on_card(arguments[0]):
                return {"device": CUDA, "is_cuda": True, "is_cpu": False}[asked]
            return function(*arguments)
        if name in ("_parse_to", "device"):
            return function(*arguments, **options)
        if name in ("to", "cpu", "cuda"):
            return self._to(arguments[0], *(arguments[1:] if name == "to" else [name]), **options)
        on_card = any(map(is_on_card, _tensors(*arguments, *options.values())))
        if on_card and name in ("numpy", "__array__", "__dlpack__"):
            raise TypeError("can't convert cuda:0 device type tensor to numpy")
        if on_card and name == "tolist":
            card.waits[card.line()] += 1
        if on_card and name == "__deepcopy__":
            return arguments[0].clone()
        if options.get("device") is not None:
            wanted, options["device"] = torch.device(options["device"]), CPU
            if on_card or _tensors(arguments):  # such as as_tensor, or zeros_like
                return self._to(function(*arguments, **options), wanted)
            on_card = wanted.type == "cuda"
        with _making(card, on_card):
            if function is Tensor.backward:  # this mode must also hold in custom backward passes
                gradient = options.get("gradient")
                gradient = torch.ones_like(arguments[0]) if gradient is None else gradient
                with self:
                    return torch.autograd.Variable._execution_engine.run_backward(
                        arguments[:1], (gradient,), bool(options.get("retain_graph")), False, (),
                        allow_unreachable=True, accumulate_grad=True,
                    )  # fmt: skip
            return function(*arguments, **options)

    def _to(self, tensor, *arguments, copy=False, **options):
        device, dtype, _, layout = torch._C._nn._parse_to(*arguments, **options)
        if arguments and isinstance(arguments[0], Tensor):
            device = CUDA if is_on_card(arguments[0]) else CPU
        if device is not None and (device.type == "cuda") != is_on_card(tensor):
            tensor = _Move.apply(tensor, self._card, device.type == "cuda")
        layout = layout or torch.preserve_format
        return tensor.to(dtype or tensor.dtype, copy=copy, memory_format=layout)


class _Operations(TorchDispatchMode):
    """What the card sees."""

    @classmethod
    def _should_skip_dynamo(cls):
        return False  # which saves the seconds that importing it takes

    def __init__(self, card):
        super().__init__()
        self._card = card

    def __torch_dispatch__(self, operation, types, arguments=(), options=None):
        with torch._C.DisableTorchFunction():
            return self._run(operation, arguments, options or {})

    def _run(self, operation, arguments, options):
        card, name = self._card, operation.overloadpacket.__name__
        given = [] if name == "lift_fresh" else _tensors(*arguments, *options.values())
        on_host = [one for one in given if not is_on_card(one)]
        if len(on_host) == len(given) and (given or not card.makes_tensors):
            return operation(*arguments, **options)
        crosses = any(one.ndim for one in on_host)
        if name in _INDEXING and is_on_card(arguments[0]):
            masks = [one for one in _tensors(arguments[1]) if one.dtype == torch.bool]
            mixes = any(one.ndim and not is_on_card(one) for one in _tensors(arguments[2:]))
            waits = crosses or bool(masks)
        elif name == "copy_":
            mixes, waits = False, crosses or not is_on_card(arguments[0])
        else:
            mixes = crosses or (name.endswith("_") and not is_on_card(given[0]))
            waits = name in _WAITING or (name == "lift_fresh" and arguments[0].ndim > 0)
        if mixes or options.get("generator") is not None:
            raise RuntimeError(f"Expected all tensors to be on the same device, in {operation}")
        card.before(name)
        if waits:
            card.waits[card.line()] += 1
        if not (operation.is_view or name.startswith(_NO_KERNEL)):
            many = name.startswith("_foreach")
            count = math.ceil(len(arguments[0]) / _FOREACH_TENSORS) if many else 1
            card.launches[card.line()] += count
        result = operation(*arguments, **options)
        if name != "copy_":
            for one in _tensors(result):
                card.take(one)
        return result
