"""Prints the seconds of a preview of a slice that was made ahead, of one that was not, of a view
change's preview, of Apply and of `process`.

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
    views = user.logic.views

    def untilShown(action: Callable[[], object], drawn: bool = False) -> float:
        """From an idle worker until the views hold the preview, as the release's script counts."""

        def act() -> None:
            action()
            views.refresh()
            app.waitUntil(lambda: views.contents[2].preview is not None)
            if drawn:
                user.pictures()

        user.settle()
        return timed(act)

    node = app.loadVolume(path)
    user.choose("simulator", "builtin")
    change = median(untilShown(partial(user["views"].setValue, count)) for count in (68, 76, 80))
    user.click("views72")
    scroll = partial(user.scroll, 3, 1, wait=False)
    ahead = median(untilShown(scroll, drawn=True) for _ in range(7))
    new = median(untilShown(partial(views.goToSlice, index)) for index in range(0, 100, 20))
    panel = timed(partial(user.click, "apply"))
    console = timed(partial(user.logic.process, node, simulator="builtin"))
    app.closeModule(user.module)
    print(ahead, new, change, panel, console)


if __name__ == "__main__":
    main(sys.argv[1])
