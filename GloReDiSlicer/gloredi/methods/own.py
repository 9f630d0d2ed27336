"""A user's own method, kept from harming the run, and told plainly what it did wrong."""

import copy
import inspect
import sys
import traceback
import zlib
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import fields, replace
from functools import lru_cache, partial
from pathlib import Path
from typing import Any, NoReturn

import numpy as np
import torch
from torch import Tensor

from gloredi.ct.projector import Projector
from gloredi.ct.scan import Scan
from gloredi.errors import Cancelled, GloReDiError
from gloredi.methods.catalogue import Entry
from gloredi.methods.protocol import LinkedMethod, Method
from gloredi.runtime.arrays import to_array, to_tensor
from gloredi.runtime.gpu_memory import is_out_of_memory
from gloredi.runtime.waves import Linked

_LOWEST_MEAN_DENSITY = -20
"""An image in HU has a mean of hundreds below zero, and one in density has none below zero."""
_NOT_THE_USERS = {"gloredi", "numpy", "torch", *sys.stdlib_module_names}


@lru_cache(maxsize=16)
def installed_method(entry: Entry) -> Any:
    """What an entry point names: a function or other callable, or a class that makes one."""
    if len(entry.packages) > 1:
        raise GloReDiError(
            f"The packages {' and '.join(entry.packages)} each offer a method {entry.name}. "
            "Uninstall one, or rename its method."
        )
    with _blamed(f"The method {entry.name} of {entry.packages[0]} does not load"):
        found = entry.load()
        found = found() if inspect.isclass(found) else found
    if not callable(found):
        raise GloReDiError(
            f"The method {entry.name} of {entry.packages[0]} is a {type(found).__name__}. "
            "Let its entry point name a function on a scan, as module:function."
        )
    return found


def checksum_of(method: Any) -> int | None:
    """Of the file that defines it, and of its weights if it is a torch module."""
    while isinstance(method, partial):
        method = method.func
    code = inspect.unwrap(method)
    value = None
    with suppress(TypeError, OSError):  # typed into a console, or compiled
        file = inspect.getfile(code if inspect.isroutine(code) else type(code))
        value = zlib.crc32(Path(file).read_bytes())
    if isinstance(method, torch.nn.Module):
        for weights in (*method.parameters(), *method.buffers()):
            data = to_array(weights.detach().flatten().view(torch.uint8)).data
            value = zlib.crc32(data, value or 0)
    return value


def guarded(method: Any, name: str) -> Method:
    if inspect.isclass(method):
        raise GloReDiError(f"{name} is a class. Give an instance of it, or a function on a scan.")
    return (_GuardedLinked if isinstance(method, LinkedMethod) else _Guarded)(method, name)


class _Guarded:
    def __init__(self, method: Any, name: str) -> None:
        self._method, self._name = method, name
        self.memory_factor = getattr(method, "memory_factor", 4)
        self.thread_safe = getattr(method, "thread_safe", False)

    def __call__(self, scan: Scan) -> Tensor:
        """One call for each set of angles, so that `scan.geometry` is true of every slice."""

        def call(projector: Projector, indices: Tensor) -> Tensor:
            own = _private(replace(scan, projector=projector, gaps_mm=None), indices)
            with _blamed(f"The method {self._name} failed"), torch.enable_grad():
                image = self._method(own)
            return self._checked(image, own)

        return scan.projector.each(call, torch.arange(len(scan.sinograms)))

    def _checked(self, image: Any, scan: Scan) -> Tensor:
        shape = (len(scan.sinograms), scan.geometry.size, scan.geometry.size)
        if isinstance(image, np.ndarray) and image.dtype.kind == "f":
            image = to_tensor(image, np.float32)
        if not isinstance(image, Tensor) or not image.is_floating_point():
            kind = getattr(image, "dtype", type(image).__name__)
            self._refuse("nothing" if image is None else f"a value of type {kind}", shape)
        if image.shape != shape:
            self._refuse(f"the shape {tuple(image.shape)}", shape)
        density = image.detach().to(scan.projector.device, torch.float32, copy=True)
        if not density.isfinite().all():
            self._refuse("NaN or infinite values", shape)
        if density.mean() < _LOWEST_MEAN_DENSITY:
            self._refuse("values that seem to be HU, of which density is 1 + HU / 1000", shape)
        return density

    def _refuse(self, what: str, shape: tuple[int, ...]) -> NoReturn:
        raise GloReDiError(
            f"The method {self._name} returned {what}. Let it return a tensor or NumPy array of "
            f"finite floats, 0 in air and 1 in water, shaped (slices, size, size): here {shape}."
        )


class _GuardedLinked(_Guarded):
    def linked(self, scan: Scan) -> Linked[Tensor]:
        own = _private(scan, torch.arange(len(scan.sinograms)))
        with _blamed(f"The method {self._name} failed"):
            image = yield from self._method.linked(own)
        return self._checked(image, scan)


def _private(scan: Scan, indices: Tensor) -> Scan:
    """A copy of some slices, which a method may write into. The other methods share `scan`."""
    projector = copy.copy(scan.projector)
    projector.ray_weights = scan.projector.ray_weights.clone()
    values = {field.name: getattr(scan, field.name) for field in fields(scan)}
    copies: Any = {name: one[indices] for name, one in values.items() if isinstance(one, Tensor)}
    return replace(scan, projector=projector, **copies)


@contextmanager
def _blamed(lead: str) -> Iterator[None]:
    """Turn whatever the user's code raises into a refusal that points to its line."""
    try:
        yield
    except (Exception, SystemExit) as error:
        if isinstance(error, Cancelled | MemoryError) or is_out_of_memory(error):
            raise
        places = [
            f" at line {line} of {Path(frame.f_code.co_filename).name}"
            for frame, line in traceback.walk_tb(error.__traceback__)
            if frame.f_globals.get("__name__", "").partition(".")[0] not in _NOT_THE_USERS
        ]
        raise GloReDiError(
            f"{lead}{places[-1] if places else ''}: {type(error).__name__}: "
            f"{str(error).rstrip('.')}. Mend it, or choose another method."
        ) from error
