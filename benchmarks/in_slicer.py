"""Prints the seconds of a scroll's preview, a view change's preview, Apply and `process`.

The panel runs in the tests' host, with the real worker. The argument is a volume file.
"""

import sys
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path
from statistics import median

sys.path[:0] = [str(Path(__file__).parents[1] / name) for name in ("Testing", "GloReDiSlicer")]


def timed(action: Callable[[], object]) -> float:
    began = time.perf_counter()
    action()
    return time.perf_counter() - began


def main(path: str) -> None:
    import host

    app = host.start()
    from host.user import User

    user = User(app.openModule())
    node = app.loadVolume(path)
    user.choose("simulator", "builtin")
    user.click("views36")
    change = median(timed(partial(user.choose, "views", views)) for views in (68, 76, 72))
    scroll = median(timed(partial(user.scroll, "GloReDiStudent", 1)) for _ in range(7))
    panel = timed(partial(user.click, "apply"))
    console = timed(partial(user.logic.process, node, simulator="builtin"))
    app.closeModule(user.module)
    print(scroll, change, panel, console)


if __name__ == "__main__":
    main(sys.argv[1])
