"""Transformer layers that attend within small windows (Liu et al. 2021)."""

import torch
from torch import Tensor, nn
from torch.nn.functional import pad, scaled_dot_product_attention

WINDOW = 8


class ChannelNorm(nn.LayerNorm):
    """Layer normalisation of (slices, channels, rows, columns)."""

    def forward(self, features: Tensor) -> Tensor:
        return super().forward(features.movedim(1, -1)).movedim(-1, 1)


class WindowAttention(nn.Module):
    """Self-attention in 8x8 windows, with a learned bias for each relative position.

    A window that overhangs the picture sees zeros there, as a padded convolution does.
    """

    offsets: Tensor

    def __init__(self, width: int, heads: int, shifted: bool) -> None:
        super().__init__()
        self._heads, self._shift = heads, WINDOW // 2 if shifted else 0
        self.split, self.join = nn.Linear(width, 3 * width), nn.Linear(width, width)
        span = 2 * WINDOW - 1
        self.position_bias = nn.Parameter(0.02 * torch.randn(heads, span**2))
        places = (span * torch.arange(WINDOW)[:, None] + torch.arange(WINDOW)).flatten()
        self.register_buffer("offsets", places[:, None] - places + places[-1], persistent=False)

    def forward(self, features: Tensor) -> Tensor:
        (_, width, rows, columns), shift = features.shape, self._shift
        margins = shift, -(columns + shift) % WINDOW, shift, -(rows + shift) % WINDOW
        tokens = pad(features.movedim(1, -1), (0, 0, *margins))
        windows = tokens.unflatten(2, (-1, WINDOW)).unflatten(1, (-1, WINDOW)).transpose(2, 3)
        parts = self.split(windows.reshape(-1, WINDOW**2, width))
        query, key, value = parts.unflatten(2, (3, self._heads, -1)).permute(2, 0, 3, 1, 4)
        bias = self.position_bias[None, :, self.offsets].to(query.dtype)
        mixed = scaled_dot_product_attention(query, key, value, bias)
        joined = self.join(mixed.transpose(1, 2).flatten(2)).view(windows.shape)
        whole = joined.transpose(2, 3).reshape(tokens.shape)
        return whole[:, shift : shift + rows, shift : shift + columns].movedim(-1, 1)


class TransformerLayer(nn.Module):
    """Window attention and then `feed_forward`, each normalised before and added to its input."""

    def __init__(
        self, width: int, heads: int, shifted: bool, feed_forward: nn.Module, dropout: float = 0
    ) -> None:
        super().__init__()
        self.attend = nn.Sequential(
            ChannelNorm(width), WindowAttention(width, heads, shifted), nn.Dropout(dropout)
        )
        self.feed_forward = nn.Sequential(ChannelNorm(width), feed_forward)

    def forward(self, features: Tensor) -> Tensor:
        features = features + self.attend(features)
        return features + self.feed_forward(features)
