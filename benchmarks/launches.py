"""Counts kernel launches and host waits on a pretended card, which needs no GPU.

python benchmarks/launches.py [OTHER_CHECKOUT] [--lines N]

A launch is one of torch's operations that is more than a view; cuDNN and cuFFT may need several
kernels for it. A wait is a copy between host and card, or a result or size that the host needs.
"""

import argparse
import json
import math
import os
import subprocess
import sys
import tempfile
from collections import Counter
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any
from unittest.mock import patch

ROOT = Path(__file__).resolve().parents[1]
Counts = dict[str, dict[str, float]]


def count_preview(card: Any) -> Counts:
    """One 512x512 slice at 72 views, once the model and the projector are there."""
    from gloredi.io.volumes import SAMPLE, read_volume
    from gloredi.pipeline import process
    from gloredi.settings import Settings

    for _ in range(2):
        card.launches.clear()
        card.waits.clear()
        process(read_volume(SAMPLE), Settings.of(device="cuda", simulator="builtin"))
    return {"launches": dict(card.launches), "waits": dict(card.waits)}


def count_step(card: Any, **options: Any) -> Counts:
    """The mean step of fine-tuning at 128x128, once the projectors are there.

    The second step is a plain one. The third also refreshes the optimiser, which is rare.
    """
    from gloredi.io.volumes import SAMPLE
    from gloredi.runtime import replays
    from gloredi.training import loop, slots, soap
    from gloredi.worker.jobs import train

    marks: list[tuple[Counter[str], Counter[str]]] = []

    def progress(_done: float, _total: float, label: str) -> None:
        if label.startswith("step"):
            marks.append((card.launches.copy(), card.waits.copy()))

    rare = 1 / soap.REFRESH_STEPS
    recipe = {"init": "gloredi-dc", "steps": 4, "size": [128], "views": [36], "device": "cuda"}
    recipe |= {"validation_share": 0, **options}
    with (
        tempfile.TemporaryDirectory() as name,
        patch.object(soap, "REFRESH_STEPS", 3),
        patch.object(slots, "SLOTS", 1),
        patch.object(replays, "can_record", lambda _: False),
        patch.object(loop, "CHECKPOINT_SECONDS", math.inf),
    ):
        train(str(SAMPLE.parent), str(Path(name, "model.safetensors")), recipe, progress)
    counts = {}
    for kind, start, middle, end in zip(("launches", "waits"), *marks[1:4], strict=True):
        plain, refreshing = middle - start, end - middle
        counts[kind] = {
            line: (1 - rare) * plain[line] + rare * refreshing[line] for line in plain | refreshing
        }
    return counts


WORK: dict[str, Callable[[Any], Counts]] = {
    "preview": count_preview,
    "default training step": count_step,
    "step with a teacher": partial(count_step, variant="E"),
}


def count_here() -> dict[str, Counts]:
    import gloredi
    from support.card import Card  # type: ignore[import-not-found]

    card = Card(80 * 2**30, capability=(9, 0), source=str(Path(gloredi.__file__).parent))
    with card.plugged_in():
        return {name: work(card) for name, work in WORK.items()}


def count_in(checkout: Path) -> dict[str, Counts]:
    paths = os.pathsep.join([str(checkout / "GloReDiSlicer"), str(ROOT / "Testing")])
    command = [sys.executable, __file__, "--here"]
    return json.loads(subprocess.check_output(command, env=os.environ | {"PYTHONPATH": paths}))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("other", nargs="?", type=Path, help="a checkout to compare with")
    parser.add_argument("--lines", type=int, default=0, help="list the N worst source lines")
    parser.add_argument("--here", action="store_true", help=argparse.SUPPRESS)
    arguments = parser.parse_args()
    if arguments.here:
        print(json.dumps(count_here()))
        return
    if arguments.other and not (arguments.other / "GloReDiSlicer" / "gloredi").is_dir():
        parser.error(f"{arguments.other} is not a checkout of GloReDi")
    other = count_in(arguments.other.resolve()) if arguments.other else None
    for work, counts in count_in(ROOT).items():
        for kind, lines in counts.items():
            total = sum(lines.values())
            text = f"{work}: {total:,.0f} {kind}"
            if other:
                theirs = sum(other[work][kind].values())
                text += f", {total / theirs:.2f} of the other's {theirs:,.0f}"
            print(text)
            for line in sorted(lines, key=lines.__getitem__, reverse=True)[: arguments.lines]:
                print(f"  {lines[line]:7.0f}  {line}")


if __name__ == "__main__":
    main()
