"""The paper's comparison: every architecture trained alike, and its quality, time and memory."""

import hashlib
import platform
from pathlib import Path
from statistics import median
from typing import Any

import numpy as np
import torch

from gloredi.ct.scanner import Scanner
from gloredi.errors import GloReDiError
from gloredi.io.folders import check_destination, staged, write_json
from gloredi.methods.model import load_model
from gloredi.methods.tensor_file import read_tensors
from gloredi.pipeline.engine import Engine
from gloredi.progress import Progress, part_of, silent
from gloredi.report import FBP, Table
from gloredi.runtime.device import choose_device
from gloredi.runtime.ranks import own_rank
from gloredi.settings import OVERWRITE, Settings
from gloredi.training import rival_scores
from gloredi.training.contest import Contest
from gloredi.training.costs import clock, cost_of
from gloredi.training.loop import checkpoint_path, train
from gloredi.training.recipe import RESUME, Recipe
from gloredi.training.slice_cache import SliceCache

FORMAT_VERSION = 1
FILES = ("rivals.png", "rivals.json")
COST_SIZE = 256
"""Time and memory are for one slice of this size, as in the paper's Table S4."""


def model_files(folder: Path, contest: Contest) -> dict[str, Path]:
    return {name: folder / f"{name}.safetensors" for name in contest.model}


def check_start(folder: Path, contest: Contest, resume: bool, overwrite: bool) -> None:
    """Refuse, before any work is done, what would lose files or make the budgets unequal."""
    if own_rank()[1] > 1:
        raise GloReDiError("Architectures are compared in one process. Start it without torchrun.")
    for file in model_files(folder, contest).values():
        checkpoint = checkpoint_path(file)
        if not checkpoint.exists():
            check_destination(folder, [file.name], overwrite)
        elif resume:
            steps = read_tensors(checkpoint, "checkpoint")[0]["recipe"]["steps"]
            if steps != contest.steps:
                raise GloReDiError(
                    f"{checkpoint} had another budget, and all must have the same. Use "
                    f"{Contest.mention('steps', steps)}, or another folder."
                )
        elif not overwrite:
            raise GloReDiError(
                f"{checkpoint} is of an earlier run. Use {RESUME.mention()}, or "
                f"{OVERWRITE.mention()}."
            )


def compare(
    cache: SliceCache,
    folder: Path,
    contest: Contest,
    resume: bool = False,
    progress: Progress = silent,
) -> dict[str, Any]:
    """Write a model of each architecture and `FILES` to `folder`. Returns the record."""
    files, recipes = model_files(folder, contest), contest.recipes()
    training, held_out = cache.split(contest.validation_share)
    step_seconds, parts = {}, len(files) + 1
    for done, (name, file) in enumerate(files.items()):
        part = part_of(progress, done, parts, f"training {name}")
        step_seconds[name] = _timed_training(cache, file, recipes[name], resume, part)
    first, *others = files.values()
    scan = {name: getattr(contest, name) for name in ("size", "geometry", "photons", "device")}
    engine = Engine(
        Settings.of(model=first, also=others, views=contest.views[0], simulator="builtin", **scan)
    )
    patients = rival_scores.scored_slices(cache, held_out)
    scoring = part_of(progress, len(files), parts)
    quality = rival_scores.quality(engine, cache, patients, contest.views, scoring)
    costs = _costs(engine, files, step_seconds)
    source = {
        "sha256": _digest(cache),
        "training_patients": len(set(cache.patients[training])),
        "scored_patients": len(patients),
        "scored_slices": sum(map(len, patients)),
    }
    ran = engine.provenance(source).items()
    record = {
        **{key: value for key, value in ran if key not in ("settings", "model")},
        "format_version": FORMAT_VERSION,
        "machine": {"system": platform.system(), "architecture": platform.machine()},
        "threads": torch.get_num_threads(),
        "parameters": contest.recorded(),
        "recipes": {name: recipe.recorded() for name, recipe in recipes.items()},
        **quality,
        "costs": costs,
        "cost_size": COST_SIZE,
        "table": rival_scores.quality_table(quality, engine.titles[FBP]),
        "cost_table": _cost_table(costs),
        "summary": _summary(contest, source, engine),
    }
    picture = rival_scores.picture(engine, cache, patients, contest.views)
    with staged(folder, FILES) as stage:
        (stage / FILES[0]).write_bytes(picture)
        write_json(stage / FILES[1], record)
    for file in files.values():
        checkpoint_path(file).unlink()
    return record


def _timed_training(
    cache: SliceCache, file: Path, recipe: Recipe, resume: bool, progress: Progress
) -> float | None:
    """The median seconds of a step. None if the run had already ended."""
    device, moments = choose_device(recipe.device).torch, list[float]()

    def note(done: float, total: float, label: str) -> None:
        moments.append(clock(device))
        progress(done, total, label)

    try:
        train(cache, file, recipe, resume and checkpoint_path(file).exists(), note, validate=False)
    except GloReDiError as error:
        raise type(error)(f"{recipe.model}: {error}") from error
    return median(np.diff(moments).tolist()) if len(moments) > 1 else None


def _costs(
    engine: Engine, files: dict[str, Path], step_seconds: dict[str, float | None]
) -> dict[str, dict[str, Any]]:
    water = torch.ones(1, COST_SIZE, COST_SIZE, device=engine.device.torch)
    scan = Scanner(engine.settings, COST_SIZE, pixel_mm=1).simulate(water, [0])
    costs = {}
    for key, loaded in engine.methods.items():
        name = engine.titles[key]
        weights = list(load_model(str(files[name])).network.parameters()) if key != FBP else []
        seconds, peak = cost_of(loaded.method, scan)
        costs[name] = {
            "parameters": sum(one.numel() for one in weights),
            "step_seconds": step_seconds.get(name),
            "slice_seconds": seconds,
            "peak_bytes": peak + sum(one.nbytes for one in weights),
        }
    return costs


def _cost_table(costs: dict[str, dict[str, Any]]) -> Table:
    table: Table = [["Method", "Parameters (M)", "Training step (ms)", "Slice (ms)", "Memory (MB)"]]
    for name, cost in costs.items():
        step = "" if cost["step_seconds"] is None else round(1000 * cost["step_seconds"])
        use = round(1000 * cost["slice_seconds"], 1), round(cost["peak_bytes"] / 1e6)
        table.append([name, round(cost["parameters"] / 1e6, 2), step, *use])
    return table


def _digest(cache: SliceCache) -> str:
    digest = hashlib.sha256()
    for number in range(len(cache)):
        digest.update(cache[number].hu.tobytes())
    return digest.hexdigest()


def _summary(contest: Contest, source: dict[str, Any], engine: Engine) -> str:
    times = "those that passed" if engine.device.torch.type == "cuda" else "CPU time of all threads"
    return (
        f"Each saw the same {contest.steps * contest.batch} samples of {contest.size}x"
        f"{contest.size}. Patients: {source['training_patients']} to train, "
        f"{source['scored_patients']} scored. The last two columns are for one {COST_SIZE}x"
        f"{COST_SIZE} slice at {contest.views[0]} views. Times are {times}."
    )
