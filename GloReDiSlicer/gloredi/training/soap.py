"""SOAP (Vyas et al. 2024): Adam in the eigenbasis of each axis's gradient covariance.

It reaches a given quality in far fewer steps than Adam, which decides what a CPU can train.
"""

from collections.abc import Iterable
from functools import partial

import torch
from torch import Tensor

from gloredi.runtime.replays import Lane

BETAS = (0.95, 0.99)
LOOK_AHEAD = 0.2
"""The share of the latest gradient that is mixed into the momentum, after Nesterov."""
KERNEL_DECAY = 0.2
"""Without it, noise alone makes kernels several times larger, and learning slows to match."""
REFRESH_STEPS, _LATE_GPU_REFRESH_STEPS, _EARLY_STEPS = 20, 80, 200
"""On a GPU, new bases take as long as many steps."""
LONGEST_AXIS = 512
_CPU_STACK_VALUES = 2**17
"""Larger stacks fall out of a core's cache. On a GPU, fewer launches matter more."""


class Soap:
    """Parameters of one shape are stacked, and take their step together."""

    def __init__(self, parameters: Iterable[Tensor]) -> None:
        self.parameters = [parameter for parameter in parameters if parameter.requires_grad]
        self.state: dict[str, Tensor] = {"steps": torch.tensor(0)}
        """By each parameter's number. They are views of the stacks, so write into them."""
        self._lane = Lane(self.parameters[0].device)
        self._stacks: list[_Stack] = []
        for numbers in _alike(self.parameters):
            stack = _Stack.fresh([self.parameters[number] for number in numbers])
            self._stacks.append(stack)
            for name, stacked in stack.state.items():
                self.state |= {f"{number}.{name}": stacked[at] for at, number in enumerate(numbers)}

    @torch.no_grad()
    def step(self, rate: float) -> None:
        """Apply the parameters' gradients, and clear them."""
        steps = int(self.state["steps"].add_(1))
        size = rate * (1 - BETAS[1] ** steps) ** 0.5 / (1 - BETAS[0] ** steps)
        found = {at: one.grad for at, one in enumerate(self.parameters) if one.grad is not None}
        factors = self.parameters[0].new_tensor([size, 1 - rate * KERNEL_DECAY])
        is_often = factors.is_cpu or steps < _EARLY_STEPS
        period, reached = REFRESH_STEPS if is_often else _LATE_GPU_REFRESH_STEPS, tuple(found)
        if steps == 1 or steps % period == 0:
            self._apply(True, reached, factors, *found.values())
        else:
            work = partial(self._apply, False, reached)
            self._lane.start(work, [factors, *found.values()], self, reached)
            self._lane.join()
        for parameter in self.parameters:
            parameter.grad = None

    def _apply(
        self, refresh: bool, reached: tuple[int, ...], factors: Tensor, *gradients: Tensor
    ) -> None:
        size, decay = factors
        for at, gradient in zip(reached, gradients, strict=True):
            self.parameters[at].grad = gradient
        for whole in self._stacks:
            for stack in whole.with_gradients():
                if stack.parameters[0].ndim == 4:
                    torch._foreach_mul_(stack.parameters, decay)
                torch._foreach_sub_(stack.parameters, stack.updates(refresh, size))


def _alike(parameters: list[Tensor]) -> list[list[int]]:
    """The numbers of the parameters in each stack."""
    by_shape: dict[torch.Size, list[list[int]]] = {}
    for number, parameter in enumerate(parameters):
        stacks = by_shape.setdefault(parameter.shape, [[]])
        if parameter.is_cpu and len(stacks[-1]) * parameter.numel() >= _CPU_STACK_VALUES:
            stacks.append([])
        stacks[-1].append(number)
    return [numbers for stacks in by_shape.values() for numbers in stacks]


class _Stack:
    """Parameters of one shape. Each tensor of `state` has a first axis that counts them."""

    def __init__(self, parameters: list[Tensor], state: dict[str, Tensor]) -> None:
        self.parameters, self.state = parameters, state

    @classmethod
    def fresh(cls, parameters: list[Tensor]) -> "_Stack":
        first, count = parameters[0], len(parameters)
        shape = _as_axes(first).shape
        state = {name: first.new_zeros(count, *shape) for name in ("mean", "square")}
        for axis in _rotated_axes(shape):
            state[f"basis{axis}"] = torch.eye(shape[axis], device=first.device).repeat(count, 1, 1)
            state[f"covariance{axis}"] = torch.zeros_like(state[f"basis{axis}"])
        return cls(parameters, state)

    def with_gradients(self) -> list["_Stack"]:
        """Itself, or else each parameter that the loss has reached, as a stack of one."""
        reached = [at for at, one in enumerate(self.parameters) if one.grad is not None]
        if len(reached) == len(self.parameters):
            return [self]
        return [
            _Stack([self.parameters[at]], {name: v[at, None] for name, v in self.state.items()})
            for at in reached
        ]

    def updates(self, refresh: bool, size: Tensor) -> list[Tensor]:
        each = [_as_axes(one.grad) for one in self.parameters if one.grad is not None]
        gradient = torch.stack(each) if len(each) > 1 else each[0][None].contiguous()
        mean, square, bases = self.state["mean"], self.state["square"], {}
        for axis in _rotated_axes(gradient.shape[1:]):
            bases[axis], covariance = self.state[f"basis{axis}"], self.state[f"covariance{axis}"]
            rows = gradient.movedim(axis + 1, 1).flatten(2)
            covariance.baddbmm_(rows, rows.mT, beta=BETAS[1], alpha=1 - BETAS[1])
            if refresh:
                _refresh(bases[axis], covariance, square, axis)
        mean.lerp_(gradient, 1 - BETAS[0])
        square.lerp_(_rotate(gradient, bases).square(), 1 - BETAS[1])
        update = _rotate(mean.lerp(gradient, LOOK_AHEAD), bases).div_(square.sqrt().add_(1e-10))
        update = _rotate(update.clamp_(-3, 3), {axis: basis.mT for axis, basis in bases.items()})
        return list(_from_axes(update.mul_(size), self.parameters[0]).unbind())


def _as_axes(tensor: Tensor) -> Tensor:
    """A kernel as (outputs, positions, inputs), which is how channels-last memory holds it."""
    return tensor.permute(0, 2, 3, 1).flatten(1, 2) if tensor.ndim == 4 else tensor


def _from_axes(stacked: Tensor, like: Tensor) -> Tensor:
    return stacked.unflatten(2, like.shape[2:]).movedim(4, 2) if like.ndim == 4 else stacked


def _rotated_axes(shape: torch.Size) -> list[int]:
    return [axis for axis, n in enumerate(shape) if len(shape) > 1 and 1 < n <= LONGEST_AXIS]


def _rotate(stacked: Tensor, bases: dict[int, Tensor]) -> Tensor:
    for axis, basis in bases.items():
        if axis == stacked.ndim - 2:
            stacked = torch.bmm(stacked.flatten(1, -2), basis).view(stacked.shape)
        elif axis == 0:
            stacked = torch.bmm(basis.mT, stacked.flatten(2)).view(stacked.shape)
        else:
            each = basis.mT[:, None].expand(*stacked.shape[:2], -1, -1).flatten(0, 1)
            stacked = torch.bmm(each, stacked.flatten(0, 1)).view(stacked.shape)
    return stacked


def _refresh(basis: Tensor, covariance: Tensor, square: Tensor, axis: int) -> None:
    """Move to the covariance's eigenbasis, and carry Adam's second moment over to it."""
    largest = covariance.diagonal(0, 1, 2).amax(1).clamp(min=1e-30)
    floor = 1e-6 * torch.eye(basis.shape[1], device=basis.device)
    new = torch.linalg.eigh(covariance / largest[:, None, None] + floor)[1]
    square.copy_(_rotate(square, {axis: (basis.mT @ new).square()}))
    basis.copy_(new)
