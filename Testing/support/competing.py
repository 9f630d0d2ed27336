"""Starts commands at once and kills some at random moments: competing.py FOLDER SEED ROUNDS

FOLDER holds cases/a.nrrd and cases/b.nrrd. After each round its `out` is copied to `round-N`, and
the exit statuses are printed. Each command is a fork, so that torch is imported only once.
"""

import json
import os
import random
import shutil
import signal
import sys
from itertools import count

from gloredi.cli.main import main

QUICK = "--model tv --views 18 --overwrite"
COMMANDS = {
    "a": f"run cases/a.nrrd -o out {QUICK}",
    "b": f"run cases/b.nrrd -o out {QUICK} --format dicom",
    "sweep": f"sweep cases/a.nrrd -o out {QUICK}",
    "batch": f"batch cases -o out {QUICK} --seed {{round}}",
    "other batch": f"batch cases -o out {QUICK} --seed 99",
}


def start(command, last_step):
    """Counting steps on the file system, not time, reaches the brief moments that matter."""
    if child := os.fork():
        return child
    steps = count()

    def kill_at_last_step(event, _):
        if event in ("os.rename", "os.remove", "os.rmdir") and next(steps) == last_step:
            os.kill(os.getpid(), signal.SIGKILL)

    status = 70
    try:
        sys.addaudithook(kill_at_last_step)
        status = main(command.split())
    finally:
        os._exit(status)


def compete(seed, rounds):
    draw = random.Random(seed)
    for command in COMMANDS.values():
        assert main(command.format(round=0).split()) == 0
    for number in range(rounds):
        children = {
            name: start(COMMANDS[name].format(round=number), draw.choice([None, *range(20)]))
            for name in draw.sample(list(COMMANDS), len(COMMANDS))
        }
        statuses = {
            name: os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])
            for name, child in children.items()
        }
        shutil.copytree("out", f"round-{number}")
        yield statuses


if __name__ == "__main__":
    os.chdir(sys.argv[1])
    print(json.dumps(list(compete(*map(int, sys.argv[2:])))))
