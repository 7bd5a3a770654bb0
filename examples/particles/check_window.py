#!/usr/bin/env python3
"""Works the particle window's controls on an X display, and checks what the screen shows.

Usage: xvfb-run -s '-screen 0 1000x720x24' check_window.py PARTICLES
"""

import subprocess
import sys
import time
from collections.abc import Callable

import numpy as np
from numpy.typing import NDArray
from PIL import ImageGrab

Lit = NDArray[np.bool_]

# Places on a screen with no window manager.
PICTURE = (281, 0, 1000, 720)
COUNT_SLIDER_START = (9, 49)
RESET = (32, 189)
PAUSE = (90, 189)


def lit_pixels() -> Lit:
    return np.asarray(ImageGrab.grab(PICTURE, xdisplay="").convert("RGB")).max(axis=2) > 16


def wait_until(what: str, holds: Callable[[Lit], bool]) -> Lit:
    deadline = time.monotonic() + 60
    while time.monotonic() < deadline:
        if holds(lit := lit_pixels()):
            print(f"window: {what}")
            return lit
        time.sleep(0.3)
    sys.exit(f"the window never showed that {what}")


def mouse(place: tuple[int, int], action: str) -> None:
    subprocess.run(["xdotool", "mousemove", *map(str, place), "sleep", "0.3", action, "1"], check=True)


def is_seeded(lit: Lit) -> bool:
    """Set-up leaves two arms between radii 0.1 and 0.8, which a few steps smear."""
    y, x = np.nonzero(lit)
    offset = (x + 0.5 - 359) / 360 + 1j * (360 - y - 0.5) / 360
    radius = np.abs(offset)
    from_arm = np.angle(np.exp(2j * (np.angle(offset) + np.pi * radius)))
    return bool(len(x) > 50_000 and 0.09 < radius.min() and radius.max() < 0.81 and np.cos(from_arm).mean() > 0.25)


def main() -> None:
    if len(sys.argv) != 2:
        sys.exit(__doc__)
    with subprocess.Popen([sys.argv[1]]) as window:
        try:
            first = wait_until("particles are drawn", lambda lit: 0.1 < lit.mean() < 0.6)
            wait_until("they move", lambda lit: (lit != first).mean() > 0.05 and not is_seeded(lit))
            mouse(PAUSE, "click")
            mouse(RESET, "click")
            wait_until("a reset runs the set-up phase", is_seeded)
            mouse(COUNT_SLIDER_START, "mousedown")
            wait_until("the count slider removes them", lambda lit: not lit.any())
            assert window.poll() is None, "the window closed"
        finally:
            window.terminate()


if __name__ == "__main__":
    main()
