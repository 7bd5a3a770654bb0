#!/usr/bin/env python3
"""Compares the photo example's outputs with SciPy and scikit-image.

Usage: check.py KERNELGRAPH [more arguments for `kernelgraph run`]
"""

import math
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
from numpy.typing import NDArray
from PIL import Image
from scipy import ndimage
from skimage import exposure, filters, transform

HERE = Path(__file__).parent
SIGMA, EDGE_GAIN, EXPOSURE, VIGNETTING = 2.5, 3.0, 0.5, 0.6

Pixels = NDArray[np.float64]

# The greatest difference allowed. Colour outputs are in steps of 1/255, grey ones from 0 to 1.
TOLERANCES = {
    "blur": 1.0,
    "edges": 1e-5,
    "histogram": 0.0,
    "equalized": 1e-6,
    "sepia": 0.51,
    "thumbnail": 3.0,  # each level is rounded, and samplers interpolate with few bits
}


def resize(image: Pixels, height: int, width: int) -> Pixels:
    return transform.resize(image, (height, width), order=1, mode="edge", anti_aliasing=False)


def thumbnail(photo: Pixels) -> Pixels:
    height, width = photo.shape[:2]
    shrink = max(1, width / 160, height / 160)
    level = math.log2(shrink)
    pyramid = [photo]
    for k in range(1, math.ceil(level) + 1):
        pyramid.append(np.round(resize(pyramid[-1], max(1, height >> k), max(1, width >> k))))
    size = [max(1, math.floor(side / shrink + 0.5)) for side in (height, width)]
    fine, coarse = (resize(pyramid[k], *size) for k in (math.floor(level), math.ceil(level)))
    return fine + (coarse - fine) * (level % 1)


def sepia(levels: NDArray[np.uint8]) -> Pixels:
    y, x = ((np.arange(side) + 0.5) / side - 0.5 for side in levels.shape)
    shaded = levels * 2**EXPOSURE * (1 - 2 * VIGNETTING * np.add.outer(y**2, x**2))
    return np.dstack([shaded * 1.15, shaded * 0.95, shaded * 0.7, np.full(levels.shape, 255)]).clip(0, 255)


def references(photo: Pixels) -> dict[str, Pixels]:
    levels = ((photo[..., :3] @ [2125, 7154, 721] + 5000) // 10000).astype(np.uint8)
    return {
        "blur": ndimage.gaussian_filter(photo, (SIGMA, SIGMA, 0), mode="nearest"),
        "edges": EDGE_GAIN * filters.sobel(levels / 255, mode="nearest"),
        "histogram": np.bincount(levels.ravel(), minlength=256).astype(float),
        "equalized": exposure.equalize_hist(levels),
        "sepia": sepia(levels),
        "thumbnail": thumbnail(photo),
    }


def compare(name: str, found: Pixels, expected: Pixels, tolerance: float) -> bool:
    difference = np.abs(found - expected).max() if found.shape == expected.shape else math.inf
    good = bool(difference <= tolerance)
    print(f"  {name:14} {'ok' if good else 'WRONG':5} differs by {difference:.3g}, allowed {tolerance:g}")
    return good


def check(command: list[str], source: Path, out: Path) -> bool:
    parameters = {"sigma": SIGMA, "edge_gain": EDGE_GAIN, "exposure": EXPOSURE, "vignetting": VIGNETTING}
    arguments = [f"--input=photo={source}", f"--save={out}"]
    arguments += [f"--output={name}" for name in ("photo", *TOLERANCES)]
    arguments += [f"--set={name}={value}" for name, value in parameters.items()]
    subprocess.run(command + arguments, check=True, stdout=subprocess.DEVNULL)

    photo = np.load(out / "photo.npy").astype(float)
    print(f"{source.name}, {photo.shape[1]} x {photo.shape[0]}")
    # JPEG decoders round differently, so the filters are checked from the pixels that the device was given.
    decoded = np.asarray(Image.open(source).convert("RGBA"), dtype=float)
    results = [compare("photo", photo, decoded, 0 if source.suffix == ".png" else 6)]
    expected = references(photo)
    for name, tolerance in TOLERANCES.items():
        results.append(compare(name, np.load(out / f"{name}.npy").astype(float), expected[name], tolerance))
    for name, scale in (("blur", 1), ("equalized", 255)):
        saved = np.asarray(Image.open(out / f"{name}.png"), dtype=float)
        results.append(compare(f"{name}.png", saved, expected[name] * scale, 1))
    return all(results)


def main() -> None:
    if len(sys.argv) < 2:
        sys.exit(__doc__)
    command = [sys.argv[1], "run", str(HERE / "photo.toml"), *sys.argv[2:]]
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        rocket = Image.open(HERE / "rocket.jpg")
        rocket.resize((333, 217)).save(folder / "wide.png")
        rocket.crop((270, 50, 371, 409)).save(folder / "tall.jpg", quality=95, subsampling=0)
        sources = [HERE / "rocket.jpg", folder / "wide.png", folder / "tall.jpg"]
        results = [check(command, source, folder / source.stem) for source in sources]
    sys.exit(0 if all(results) else "some outputs are wrong")


if __name__ == "__main__":
    main()
