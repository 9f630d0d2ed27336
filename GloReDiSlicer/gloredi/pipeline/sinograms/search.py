"""Finding the setup that explains a sinogram best, and whether it truly beats the stated one."""

import math
from collections.abc import Callable, Iterator
from typing import NamedTuple

import numpy as np

from gloredi.pipeline.sinograms.moments import Moments, Setup, is_whole_turn

_EVIDENCE = 40
"""The cost that each departure from the stated setup must save."""
_FACTOR, _FAN_FACTOR, _ARC_FACTOR, _LOOSER_FACTOR = 1.05, 1.3, 2, 5
"""And the factor by which it must lower the misfit. A shorter arc ties the views less closely, so
it also hides the faults of a real detector, and has to do far better."""
_LEAST_CHANGE = 0.002
_WIDEST_SHIFT = 0.3
"""Of the detector: how far from its middle a truncated scan's axis is sought."""
_GOLDEN = (math.sqrt(5) - 1) / 2
_FAN_TANGENTS = (0.07, 0.18, 0.4)
"""Of the half angles at which a fan is tried."""


class Spread(NamedTuple):
    """Evenly spaced angles."""

    degrees: float
    with_end: bool = False

    def angles_rad(self, count: int) -> np.ndarray:
        return np.linspace(0, math.radians(self.degrees), count, endpoint=self.with_end)


USUAL_SPREADS = (Spread(180), Spread(180, True), Spread(360), Spread(360, True))


class Account(NamedTuple):
    """A setup, with the ways in which it departs from the stated one."""

    setup: Setup
    spread: Spread | None = None
    moves_axis: bool = False
    bends: bool = False

    @property
    def departures(self) -> float:
        spread = 0 if self.spread is None else 1 if self.spread in USUAL_SPREADS else 2
        return spread + self.moves_axis + 1.5 * self.bends


def _least(cost: Callable[[float], float], low: float, high: float, rounds: int = 12) -> float:
    """By golden sections."""
    left, right = high - _GOLDEN * (high - low), low + _GOLDEN * (high - low)
    at_left, at_right = cost(left), cost(right)
    for _ in range(rounds):
        if at_left < at_right:
            high, right, at_right = right, left, at_left
            at_left = cost(left := high - _GOLDEN * (high - low))
        else:
            low, left, at_left = left, right, at_right
            at_right = cost(right := low + _GOLDEN * (high - low))
    return (low + high) / 2


def _has_opposite_views(setup: Setup) -> bool:
    """Or nearly so. Nothing else places the axis of a truncated scan."""
    return bool(np.ptp(setup.angles_rad) > math.pi * (1 - 3 / len(setup.angles_rad)))


def _is_even(setup: Setup) -> bool:
    """Uneven angles were read from a scanner, and are no slip of a default."""
    steps = np.diff(setup.angles_rad)
    return bool(np.ptp(steps) < np.abs(steps).mean())


class Search:
    """`chosen` says which of a scan's `count` views the moments are of."""

    def __init__(self, moments: Moments, chosen: np.ndarray, count: int) -> None:
        self._moments, self._chosen, self._count = moments, chosen, count
        self._bins = moments.views.shape[1]

    def centred(self, setup: Setup) -> Setup:
        """With the axis where it fits best."""
        if not self._moments.shadow.is_cut:
            return self._refined(setup._replace(centre=self._centre_of_mass(setup)))
        if not _has_opposite_views(setup):
            return setup
        middle = (self._bins - 1) / 2
        reaches = (share * self._bins for share in (0.1, _WIDEST_SHIFT))
        near, far = (self._scanned(setup, middle, reach) for reach in reaches)
        # The two share only a narrow window, in which either may win by chance.
        if self._moments.evidence(far, near)[0] <= 0:
            return self._refined(near)
        found = map(self._refined, (near, far))
        return min(found, key=lambda one: self._moments.whole_misfit(one).share)

    def is_centre_known(self, setup: Setup) -> bool:
        is_cut = self._moments.shadow.is_cut
        if is_cut and not is_whole_turn(setup.angles_rad) and not self._stands_out(setup):
            return False
        others = [setup._replace(centre=setup.centre + way * self._near) for way in (-1, 1)]
        return all(self._moments.evidence(setup, other)[0] > _EVIDENCE / 4 for other in others)

    def _stands_out(self, setup: Setup) -> bool:
        """Whether a truncated half turn's axis lies inside the search, with no rival elsewhere."""
        middle, reach = (self._bins - 1) / 2, _WIDEST_SHIFT * self._bins
        if not _has_opposite_views(setup) or abs(setup.centre - middle) > reach:
            return False
        centres = np.linspace(middle - reach, middle + reach, 61)
        far = centres[np.abs(centres - setup.centre) > 1.5 * self._near].tolist()
        own, *rivals = (
            self._moments.whole_misfit(setup._replace(centre=centre)).share
            for centre in (setup.centre, *far)
        )
        return all(rival > _FACTOR * own for rival in rivals)

    def surer_centre(self, stated: Setup) -> float | None:
        """One that plainly fits better, however near it is."""
        found = self.centred(stated)
        account = Account(found, moves_axis=True)
        is_sure = self._beats(account, Account(stated)) and self._explains(account, stated)
        return found.centre if is_sure and abs(found.centre - stated.centre) > 0.25 else None

    def best(self, stated: Setup, is_centre_free: bool) -> Account:
        """The stated setup, unless another is both clearly better and materially different."""
        best = first = Account(stated)

        def consider(setup: Setup, spread: Spread | None) -> None:
            nonlocal best
            if spread and self._only_mends_axis(Account(setup, spread), found[None], stated):
                return
            moves = abs(setup.centre - stated.centre) > self._tolerance(setup, stated)
            if not moves and not is_centre_free:
                setup = setup._replace(centre=stated.centre)
            radius = self._moments.window(setup).radius
            bends = abs(setup.bend - stated.bend) * radius**2 / 2 > self._tolerance(setup, stated)
            account = Account(setup, spread, moves and not is_centre_free, bends)
            is_better = all(self._beats(account, one) for one in {first, best})
            if account.departures and is_better and self._explains(account, stated):
                best = account

        found = {None: self.centred(stated)} | {
            spread: self.centred(setup) for spread, setup in self._spreads(stated)
        }
        for spread, setup in found.items():
            consider(setup, spread)
        for spread, setup in found.items():
            if stated.bend and not _is_even(stated):
                break  # sorting such rays into views adds noise, which any flatter fan would spare
            if is_whole_turn(setup.angles_rad) or (stated.bend and spread is None):
                consider(self._bent(setup), spread)
            if stated.bend:
                consider(self.centred(setup._replace(bend=0)), spread)
        # Wrong angles misplace a truncated scan's axis, so the stated one is tried as well.
        for start in [found[None], *[stated] * self._moments.shadow.is_cut] * _is_even(stated):
            setup, spread = self._stretched(start)
            if self._moved(setup, stated) > 2 * self._tolerance(setup, stated):
                consider(setup, spread)
        return best

    def _only_mends_axis(self, account: Account, centred: Setup, stated: Setup) -> bool:
        """Other angles can make up for an axis that is slightly off, as a measured one may be."""
        if stated.centre != (self._bins - 1) / 2 and not stated.bend:
            is_near = abs(centred.centre - stated.centre) <= self._tolerance(centred, stated)
            if is_near and not self._beats(account, Account(centred)):
                return True
        is_worse = self._moments.evidence(account.setup, centred)[0] < 0
        return is_worse and not self._repeats(account.setup)

    def _beats(self, one: Account, other: Account) -> bool:
        saved, factor = self._moments.evidence(one.setup, other.setup)
        more = one.departures - other.departures
        arcs = [np.ptp(account.setup.angles_rad) for account in (one, other)]
        needed = max(
            _FACTOR,
            _FAN_FACTOR * one.bends,
            _ARC_FACTOR * (one.spread not in (None, *USUAL_SPREADS)),
            _LOOSER_FACTOR * (arcs[0] < 0.9 * arcs[1]),
        )
        if self.is_torn(other.setup, 1.5, 0.005) and one.spread:
            needed = min(needed, _FAN_FACTOR)
        if repeats := self._repeats(one.setup) - self._repeats(other.setup):
            saved, needed = saved + repeats * _EVIDENCE, min(needed, 1) if repeats > 0 else needed
        if one.spread and not other.spread and not self._is_default(other.setup):
            more += 1  # someone took the trouble to state these angles
        return saved > _EVIDENCE * more and (more <= 0 or factor > needed)

    def _is_default(self, setup: Setup) -> bool:
        return self._moved(self._with(setup, Spread(360 if setup.bend else 180)), setup) < 0.01

    def _repeats(self, setup: Setup) -> bool:
        """Whether its last view should repeat its first, and does, far more than a neighbour."""
        half_turns = abs(setup.angles_rad[-1] - setup.angles_rad[0]) / math.pi
        whole = round(half_turns)
        if abs(half_turns - whole) > 1e-5 or (setup.bend and whole % 2):
            return False
        change = min(self._moments.change(1))
        noise = float(np.square(self._moments.noise[-1]).mean())
        return self._moments.seam(setup.centre, whole) < min(0.4 * change, 0.1 * change + 2 * noise)

    def is_torn(self, setup: Setup, factor: float, least: float, degrees: float = 10) -> bool:
        """Whether its last view should join its first, and does not.

        They must differ `factor` times as much as views `degrees` apart, and by the share `least`
        of the peak. A sample that drifts leaves a smaller seam.
        """
        moments, steps = self._moments, np.diff(setup.angles_rad)
        step = abs(float(steps.mean()))
        half_turns = step * len(setup.angles_rad) / math.pi
        whole, far = round(half_turns), max(2, math.ceil(math.radians(degrees) / max(step, 1e-3)))
        should_join = np.ptp(steps) < step and abs(half_turns - whole) * math.pi < 1.1 * step
        if not (should_join and whole and far < len(steps)) or (setup.bend and whole % 2):
            return False
        usual = max(*moments.change(far), *moments.change(far - 1))
        return (
            moments.seam(setup.centre, whole) > factor * usual + (least * moments.shadow.peak) ** 2
        )

    def _explains(self, account: Account, stated: Setup) -> bool:
        """Each on all the data that it can use, since a truncated scan leaves two little in common.

        Angles cannot be told from views that differ only by noise, as a round object's do.
        """
        own, other = (self._moments.whole_misfit(one) for one in (account.setup, stated))
        if self._moments.shadow.is_cut:
            if self._repeats(stated) > self._repeats(account.setup):
                return False
            is_torn, was_torn = (self.is_torn(one, 1, 0.02, 0) for one in (account.setup, stated))
            joins = was_torn and not (is_torn or account.spread or account.bends)
            if own.share > 0.9 * other.share and not (joins or self._repeats(account.setup)):
                return False
            # A longer arc smooths the even orders of any symmetric object, such as a box.
            stretch = np.ptp(account.setup.angles_rad) / np.ptp(stated.angles_rad)
            is_odd_worse = (own.left + self._moments.floor)[1::2].sum() > other.left[1::2].sum() / 2
            if stretch > 1.5 and is_odd_worse:
                return False
            # A shorter one fits any truncated views more closely, however well the stated one does.
            if stretch < 0.9 and other.share < _LEAST_CHANGE and not was_torn:
                return False
        if account.spread or account.bends:
            return own.share < 0.5 and self._moments.size_of(own.varying) > _LEAST_CHANGE
        return own.share < max(0.5, 0.75 * other.share)

    @property
    def _near(self) -> float:
        return 1.5 + 0.01 * self._bins

    def _tolerance(self, better: Setup, stated: Setup) -> float:
        """In bins. Real data are uncertain by a share of their width, and clean data are not."""
        _, factor = self._moments.evidence(better, stated)
        return max(0.4, 0.003 * self._bins * (factor < 8))

    def _moved(self, setup: Setup, stated: Setup) -> float:
        """How many bins the other angles move the object's rim, whichever way the scan turns."""
        radius = self._moments.window(stated).radius
        turns = np.add(setup.angles_rad, np.multiply.outer([-1, 1], stated.angles_rad))
        return float(np.ptp(turns, axis=1).min()) * radius / 2

    def _with(self, setup: Setup, spread: Spread) -> Setup:
        way = math.copysign(1, setup.angles_rad[-1] - setup.angles_rad[0])
        angles = way * spread.angles_rad(self._count)[self._chosen]
        return setup._replace(angles_rad=tuple(angles.tolist()))

    def _spreads(self, stated: Setup) -> Iterator[tuple[Spread, Setup]]:
        for spread in USUAL_SPREADS * _is_even(stated):
            if self._moved(setup := self._with(stated, spread), stated) > 0.5:
                yield spread, setup

    def _centre_of_mass(self, setup: Setup) -> float:
        views, angles = self._moments.views, np.array(setup.angles_rad)
        bins = np.arange(int(self._moments.first), int(self._moments.last) + 1)
        totals = views[:, bins].sum(1, keepdims=True)
        sines = np.stack([np.ones_like(angles), np.cos(angles), np.sin(angles)], 1)
        centre = np.linalg.lstsq(sines * totals, views[:, bins] @ bins, rcond=None)[0][0]
        return float(np.clip(centre, 0, self._bins - 1))

    def _scanned(self, setup: Setup, middle: float, reach: float) -> Setup:
        centres = np.linspace(middle - reach, middle + reach, 25)
        setups = [setup._replace(centre=centre) for centre in centres.tolist()]
        window = self._moments.window(*setups)
        return min(setups, key=lambda one: self._moments.cost(one, window))

    def _refined(self, setup: Setup) -> Setup:
        low, high = setup.centre - 1.5 * self._near, setup.centre + 1.5 * self._near
        window = self._moments.window(setup._replace(centre=low), setup._replace(centre=high))
        centre = _least(lambda c: self._moments.cost(setup._replace(centre=c), window), low, high)
        return setup._replace(centre=centre)

    def _bent(self, setup: Setup) -> Setup:
        radius = self._moments.window(setup).radius
        bends = [way * tangent / radius for tangent in _FAN_TANGENTS for way in (1, -1)]
        window = self._moments.window(*(setup._replace(bend=bend) for bend in bends))

        def cost(bend: float) -> float:
            return self._moments.cost(setup._replace(bend=bend), window)

        start = min(bends, key=cost)
        return self._refined(setup._replace(bend=_least(cost, 0.3 * start, 1.7 * start, 8)))

    def _stretched(self, setup: Setup) -> tuple[Setup, Spread]:
        """Even angles over any arc."""
        is_cut = self._moments.shadow.is_cut

        def over(degrees: float) -> Setup:
            trial = self._with(setup, Spread(degrees))
            return trial if is_cut else trial._replace(centre=self._centre_of_mass(trial))

        arcs = [*range(100, 381, 10), 540, 720]
        window = self._moments.window(setup, over(arcs[0] if setup.bend else 180))

        def cost(degrees: float) -> float:
            return self._moments.cost(over(degrees), window)

        start = min(arcs, key=cost)
        degrees = round(_least(cost, start - 10, start + 10, 9), 1)
        return self._refined(over(degrees)), Spread(degrees)
