"""SOAP (Vyas et al. 2024): Adam in the eigenbasis of each axis's gradient covariance.

It reaches a given quality in far fewer steps than Adam, which decides what a CPU can train.
"""

from collections.abc import Iterable

import torch
from torch import Tensor

BETAS = (0.95, 0.99)
LOOK_AHEAD = 0.2
"""The share of the latest gradient that is mixed into the momentum, after Nesterov."""
KERNEL_DECAY = 0.2
"""Without it, noise alone makes kernels several times larger, and learning slows to match."""
REFRESH_STEPS = 20
LONGEST_AXIS = 512


class Soap:
    def __init__(self, parameters: Iterable[Tensor]) -> None:
        self.parameters = [parameter for parameter in parameters if parameter.requires_grad]
        self.state: dict[str, Tensor] = {"steps": torch.tensor(0)}
        for number, parameter in enumerate(self.parameters):
            shape = _as_axes(parameter).shape
            self.state[f"{number}.mean"] = parameter.new_zeros(shape)
            self.state[f"{number}.square"] = parameter.new_zeros(shape)
            for axis in _rotated_axes(shape):
                eye = torch.eye(shape[axis], device=parameter.device)
                self.state[f"{number}.basis{axis}"] = eye
                self.state[f"{number}.covariance{axis}"] = torch.zeros_like(eye)

    @torch.no_grad()
    def step(self, rate: float) -> None:
        """Apply the parameters' gradients, and clear them."""
        steps = int(self.state["steps"].add_(1))
        size = rate * (1 - BETAS[1] ** steps) ** 0.5 / (1 - BETAS[0] ** steps)
        for number, parameter in enumerate(self.parameters):
            if parameter.grad is None:
                continue
            gradient = _as_axes(parameter.grad).contiguous()
            mean, square = self.state[f"{number}.mean"], self.state[f"{number}.square"]
            bases = {}
            for axis in _rotated_axes(gradient.shape):
                bases[axis] = self.state[f"{number}.basis{axis}"]
                covariance = self.state[f"{number}.covariance{axis}"]
                rows = gradient.movedim(axis, 0).flatten(1)
                covariance.addmm_(rows, rows.T, beta=BETAS[1], alpha=1 - BETAS[1])
                if steps == 1 or steps % REFRESH_STEPS == 0:
                    _refresh(bases[axis], covariance, square, axis)
            mean.lerp_(gradient, 1 - BETAS[0])
            square.lerp_(_rotate(gradient, bases).square(), 1 - BETAS[1])
            update = _rotate(mean.lerp(gradient, LOOK_AHEAD), bases) / square.sqrt().add_(1e-10)
            update = _rotate(update.clamp_(-3, 3), {axis: basis.T for axis, basis in bases.items()})
            if parameter.ndim == 4:
                parameter.mul_(1 - rate * KERNEL_DECAY)
            parameter.sub_(_from_axes(update, parameter), alpha=size)
            parameter.grad = None


def _as_axes(tensor: Tensor) -> Tensor:
    """A kernel as (outputs, positions, inputs), which is how channels-last memory holds it."""
    return tensor.permute(0, 2, 3, 1).flatten(1, 2) if tensor.ndim == 4 else tensor


def _from_axes(tensor: Tensor, like: Tensor) -> Tensor:
    return tensor.unflatten(1, like.shape[2:]).permute(0, 3, 1, 2) if like.ndim == 4 else tensor


def _rotated_axes(shape: torch.Size) -> list[int]:
    return [axis for axis, n in enumerate(shape) if len(shape) > 1 and 1 < n <= LONGEST_AXIS]


def _rotate(tensor: Tensor, bases: dict[int, Tensor]) -> Tensor:
    for axis, basis in bases.items():
        if axis == tensor.ndim - 1:
            tensor = tensor @ basis
        elif axis == 0:
            tensor = (basis.T @ tensor.flatten(1)).view(tensor.shape)
        else:
            tensor = torch.bmm(basis.T.expand(len(tensor), -1, -1), tensor)
    return tensor


def _refresh(basis: Tensor, covariance: Tensor, square: Tensor, axis: int) -> None:
    """Move to the covariance's eigenbasis, and carry Adam's second moment over to it."""
    scaled = covariance / covariance.diagonal().max().clamp(min=1e-30)
    new = torch.linalg.eigh(scaled + 1e-6 * torch.eye(len(basis), device=basis.device))[1]
    square.copy_(_rotate(square, {axis: (basis.T @ new).square()}))
    basis.copy_(new)
