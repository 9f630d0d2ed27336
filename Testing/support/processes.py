"""Programs, and the command line, in processes of its own."""

import os
import subprocess
import sys
from pathlib import Path

import gloredi

ENVIRONMENT = os.environ | {
    "OMP_NUM_THREADS": "1",
    "GLOO_SOCKET_IFNAME": "lo0" if sys.platform == "darwin" else "lo",
}
ENVIRONMENT["PYTHONPATH"] = os.pathsep.join(
    [str(Path(gloredi.__file__).parents[1]), os.environ.get("PYTHONPATH", "")]
)


def run(*command, **options):
    done = subprocess.run([*map(str, command)], capture_output=True, text=True, **options)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def python(*arguments, **options):
    command = [sys.executable, *map(str, arguments)]
    return subprocess.run(
        command, env=ENVIRONMENT, capture_output=True, text=True, timeout=300, **options
    )


def patched(setup, *arguments):
    """Runs `gloredi` after the statements in `setup`."""
    return python(
        "-c",
        f"import sys\n{setup}\nfrom gloredi.cli.main import main\nsys.exit(main())",
        *arguments,
    )


def two_ranks(*arguments):
    rendezvous = ["--rdzv-backend=c10d", "--rdzv-endpoint=127.0.0.1:0", "--local-addr=127.0.0.1"]
    return python(
        "-m",
        "torch.distributed.run",
        "--nproc-per-node=2",
        *rendezvous,
        "-m",
        "gloredi",
        *arguments,
    )
