"""Runs one job at a time for a client, in JSON lines over standard input and output.

Only the standard library is imported here, so that a worker can report what else is missing.
"""

import json
import os
import queue
import shutil
import threading
import traceback
from collections.abc import Callable
from typing import IO, cast

from gloredi.errors import Cancelled, GloReDiError, using
from gloredi.progress import Progress
from gloredi.runtime.allocator import prepare_process
from gloredi.worker.messages import Cancellation, Reply, Request
from gloredi.worker.status import check_ready, status


def serve(scratch: str) -> None:
    """Ends, and removes the `scratch` folder, as soon as the client goes away."""
    prepare_process()
    # Libraries keep the usual streams, and can neither read requests nor print into replies.
    requests, replies = os.fdopen(os.dup(0), "rb"), os.fdopen(os.dup(1), "wb")
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    os.dup2(2, 1)

    def reply(message: Reply) -> None:
        replies.write(json.dumps(message).encode() + b"\n")
        replies.flush()

    jobs: queue.SimpleQueue[Request] = queue.SimpleQueue()
    cancelled: set[int] = set()
    threading.Thread(target=_listen, args=(requests, jobs, cancelled, scratch), daemon=True).start()
    reply(Reply(pid=os.getpid()))
    while True:
        request = jobs.get()

        with using(request.get("interface", "python")):
            outcome = _outcome(request, _reporter(request["id"], cancelled, reply))
            reply({**outcome, "id": request["id"]})


def _reporter(number: int, cancelled: set[int], reply: Callable[[Reply], None]) -> Progress:
    """The engine repeats its progress often, so that a job stops soon after it is cancelled."""
    last = None

    def progress(done: float, total: float, label: str) -> None:
        nonlocal last
        if number in cancelled:
            raise Cancelled
        if last != (done, total, label):
            last = done, total, label
            reply(Reply(id=number, progress=last))

    return progress


def _listen(
    requests: IO[bytes],
    jobs: "queue.SimpleQueue[Request]",
    cancelled: set[int],
    scratch: str,
) -> None:
    try:
        for line in requests:
            message: Request | Cancellation = json.loads(line)
            if "cancel" in message:
                cancelled.add(cast(Cancellation, message)["cancel"])
            else:
                jobs.put(message)
    finally:
        shutil.rmtree(scratch, ignore_errors=True)
        os._exit(0)


def _outcome(request: Request, progress: Progress) -> Reply:
    try:
        if request["job"] == "status":
            return {"result": status(**request["arguments"])}
        check_ready()
        from gloredi.worker.jobs import JOBS

        return {"result": JOBS[request["job"]](progress=progress, **request["arguments"])}
    except Cancelled:
        return {"cancelled": True}
    except (GloReDiError, OSError) as error:
        return {"error": str(error)}
    except Exception as error:
        place = traceback.extract_tb(error.__traceback__)[-1]
        where = f"{os.path.basename(place.filename)}, line {place.lineno}"
        return {"error": f"The worker failed with {type(error).__name__} in {where}: {error}"}
