"""The seeded programs and kernel cases of the Rust tests, which `tests/src/scripts.rs` describes and judges."""

import json
import subprocess

import kernelgraph as kg
import numpy as np
from support import BINARIES


def reads_of(script):
    graph, reads = kg.load(script["graph"]), []
    if script.get("features") and any(it.obstacles for it in graph.kernel_info().values()):
        return None
    with graph.compile(**script.get("options") or {}) as program:
        for method, *arguments in script["calls"]:
            has_part = method in ("read", "write") and isinstance(arguments[-1], dict)
            part = {key.replace("end", "stop"): it for key, it in arguments.pop().items()} if has_part else {}
            if method == "read":
                reads.append(program.read_later(*arguments, **part))
            else:
                part.pop("stop", None)
                getattr(program, method)(*arguments, **part)
        return [np.ravel(it.wait()).tolist() for it in reads]


def test_each_script_reads_what_the_models_say(tmp_path):
    scripts = json.loads(subprocess.run([BINARIES / "scripts"], check=True, capture_output=True).stdout)
    results = {}
    for script in scripts:
        try:
            results[script["name"]] = reads_of(script)
        except kg.Error as error:
            results[script["name"]] = str(error)
    (tmp_path / "results.json").write_text(json.dumps(results))
    verdict = subprocess.run(
        [BINARIES / "scripts", tmp_path / "results.json"], check=False, capture_output=True, text=True
    )
    assert verdict.returncode == 0, verdict.stdout
    assert int(verdict.stdout.split()[0]) > 150
