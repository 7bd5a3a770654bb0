"""Holds the folder example against the photo example run on each file alone.

Usage: check.py FOLDER_EXAMPLE KERNELGRAPH
"""

import subprocess
import sys
import tempfile
from pathlib import Path

from PIL import Image

PHOTO = Path(__file__).resolve().parent.parent / "photo"


def make_photographs(folder: Path) -> list[Path]:
    """Two sizes and a turned one, which are returned, among two bad files."""
    rocket = Image.open(PHOTO / "rocket.jpg").convert("RGB")
    good = [folder / name for name in ["a.jpg", "c é.png", "d.JPG", "small.png", "turned.jpg"]]
    for index, path in enumerate(good[:3]):
        rocket.crop((100 * index, 50, 100 * index + 201, 200)).save(path)
    rocket.resize((33, 20)).save(good[3])
    exif = Image.Exif()
    exif[0x0112] = 6
    rocket.resize((64, 40)).save(good[4], exif=exif)
    (folder / "b cut.png").write_bytes(good[1].read_bytes()[:2000])
    (folder / "text.jpg").write_text("no photograph")
    return good


def main(example: str, command: str) -> None:
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        good, out, alone = make_photographs(folder), folder / "out", folder / "alone"
        for effect in ["sepia", "blur"]:
            done = subprocess.run([example, folder, "--save", out, "--filter", effect], capture_output=True, text=True)
            assert done.returncode == 1 and "saved 5 of 7" in done.stdout, done
            assert "b cut.png: node `decode`" in done.stderr and "text.jpg" in done.stderr, done
            for path in good:
                single = [command, "run", PHOTO / "photo.toml", "--input", f"photo={path}", "--output", effect]
                subprocess.run([*single, "--save", alone], check=True, capture_output=True)
                got, expected = Image.open(out / f"{path.name}.{effect}.png"), Image.open(alone / f"{effect}.png")
                assert (got.size, got.tobytes()) == (expected.size, expected.tobytes()), (path, effect)
        assert len(list(out.iterdir())) == 2 * len(good)
    print("the folder example agrees with the photo example")


if __name__ == "__main__":
    main(*sys.argv[1:])
