"""Noticing a sinogram whose axes are in another order than (angles, slices, detector)."""

from itertools import permutations
from typing import NamedTuple

import numpy as np

from gloredi.pipeline.sinograms.moments import Moments, Setup
from gloredi.pipeline.sinograms.probing import LEAST_BINS, LEAST_FAULT, MOST_VIEWS, evenly, refuse
from gloredi.pipeline.sinograms.search import Search, Spread

_AXES = ("angles", "slices", "detector")
_FEWEST_VIEWS = 6


def check_order(data: np.ndarray, is_suspect: bool = True) -> None:
    """Refuse if the axes make far more sense in another order."""
    orders = [
        order
        for order in list(permutations(range(3)))[1:]
        if data.shape[order[0]] >= _FEWEST_VIEWS and data.shape[order[2]] >= 2 * LEAST_BINS
    ]
    if not orders:
        return
    own = _Glance.at(data) if data.shape[2] >= LEAST_BINS else _Glance(1, 1, 1, 0, 0, True)
    others = {order: _Glance.at(data.transpose(order)) for order in orders}
    if better := [
        order for order in orders if others[order].beats(own, is_suspect, order == (1, 0, 2))
    ]:
        best = min(better, key=lambda order: others[order].share)
        seen = ", ".join(_AXES[best.index(axis)] for axis in range(3))
        remedy = f"data.transpose{best}"
        if data.shape[1] == 1 and best == (2, 1, 0):
            seen, remedy = "detector, angles", "data.T"
        refuse(
            f"The axes seem to be in the order ({seen}), and GloReDi takes (angles, slices, "
            f"detector). Save {remedy} instead."
        )


class _Glance(NamedTuple):
    """How an array fares as a usual parallel scan. Faults and changes are over the views' size."""

    share: float
    fault: float
    spread_of_totals: float
    change: float
    seam: float
    """How far the last view is from joining the first, over how far it is from its neighbour."""
    is_cut: bool

    @classmethod
    def at(cls, data: np.ndarray) -> "_Glance":
        """One slice is read, since a mean over a wrong axis would blur it."""
        chosen = evenly(len(data), MOST_VIEWS // 4)
        moments = Moments(np.array(data[chosen, data.shape[1] // 2], float))
        middle = (data.shape[2] - 1) / 2
        search, misfits, seams = Search(moments, chosen, len(data)), [], []
        for half_turns in (1, 2):
            angles = tuple(Spread(180 * half_turns).angles_rad(len(data))[chosen].tolist())
            setup = search.centred(Setup(angles, middle))
            misfits.append(moments.whole_misfit(setup))
            seams += [moments.seam(centre, half_turns) for centre in (setup.centre, middle)]
        best, totals = min(misfits, key=lambda one: one.left.sum()), moments.views.sum(1)
        return cls(
            best.share,
            moments.size_of(best.left),
            totals.std() / (np.abs(totals).mean() + 1e-30),
            moments.size_of(moments.views.var(0)),
            min(seams) / max(moments.change(1)) if len(data) > 1 else 0,
            moments.shadow.is_cut,
        )

    def beats(self, stated: "_Glance", is_suspect: bool, is_swap: bool) -> bool:
        is_steadier = self.spread_of_totals < stated.spread_of_totals / 3
        # With slices and angles swapped, the views hardly change, and the slices do.
        is_livelier = is_swap and self.share < 0.05 and self.change > max(3 * stated.change, 0.02)
        if self.is_cut:  # almost anything smooth passes for a truncated sinogram
            joins = self.seam < 1.5 and stated.seam > 4
            joins = joins and self.spread_of_totals < stated.spread_of_totals
            is_likelier = joins or (is_steadier and self.share < 0.15)
            return (is_likelier and is_suspect and stated.is_cut) or is_livelier
        fits = self.fault < LEAST_FAULT and self.spread_of_totals < 0.2
        is_closer = is_suspect and self.share < min(0.05, stated.share / 10)
        return fits and (is_livelier or is_closer or (is_steadier and stated.is_cut))
