"""Each page's Python blocks are one program. It must print what the comments after its `print`s say."""

import re
import shutil
import subprocess
import sys

import pytest
from support import BINARIES, ROOT


@pytest.mark.parametrize("page", ["README.md", "docs/python.md", "bindings/python/README.md"])
def test_the_examples_print_what_they_say(page, tmp_path):
    code = "".join(re.findall(r"^```python\n(.*?)^```", (ROOT / page).read_text(), re.MULTILINE | re.DOTALL))
    expected = re.findall(r"print\(.*\)  # (.*)", code)
    subprocess.run([BINARIES / "kernelgraph", "new", tmp_path / "hello"], check=True)
    shutil.copy(ROOT / "examples/hello/ops.wgsl", tmp_path)
    ran = subprocess.run([sys.executable, "-c", code], check=False, cwd=tmp_path, capture_output=True, text=True)
    assert ran.returncode == 0, ran.stderr
    assert expected
    assert ran.stdout.splitlines() == expected
