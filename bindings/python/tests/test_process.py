"""Signals, exits, forks and missing drivers, each in an interpreter of its own."""

import signal
import time

import pytest
from support import output_of, python

ENDLESS = """
    it = scaling()
    with it.graph.repeat(4_000_000_000, while_=it.graph.buffer("flag", [1])):
        it.graph.launch(it.ops.add(output=it.y, value=1), threads=3)
"""


@pytest.mark.parametrize("wait", ["program.run(); program.read(it.y)", "it.graph.check(it.y)"])
def test_ctrl_c_interrupts_a_wait(wait):
    process = python(f"""{ENDLESS}
    import signal
    signal.signal(signal.SIGINT, signal.default_int_handler)
    program = it.graph.compile(it.y)
    try:
        print("waiting", flush=True)
        {wait}
    except KeyboardInterrupt:
        program.cancel()
        print(step(scaling().graph.compile("y"), "y"))
    """)
    assert process.stdout.readline() == "waiting\n"
    time.sleep(0.5)
    process.send_signal(signal.SIGINT)
    assert output_of(process) == "[2.0, 4.0, 6.0]\n"


def test_python_exits_with_runs_in_flight():
    process = python(f"""{ENDLESS}
    kept = it.graph.compile(it.y)
    kept.run(), kept.read_later(it.y)
    it.graph.compile(it.y).run()
    """)
    assert output_of(process) == ""


def test_the_tasks_of_queued_runs_finish_before_python_does():
    process = python("""
    import time
    it = scaling()
    it.graph.task(lambda y: time.sleep(0.05) or print(y[0], flush=True), reads=[it.y], keep=True)
    kept = it.graph.compile(it.y)
    kept.run(), kept.run()
    it.graph.compile(it.y).run()
    """)
    assert output_of(process).count("2.0") == 3


def test_a_forked_child_gets_an_error():
    process = python("""
    program = scaling().graph.compile("y")
    if os.fork() == 0:
        with fails("usage", "spawn"):
            program.run()
        os._exit(0)
    print(os.wait()[1], step(program, "y"))
    """)
    assert output_of(process) == "0 [2.0, 4.0, 6.0]\n"


def test_with_no_adapter_the_error_says_what_to_install():
    code = """
    with fails("no_device", "mesa-vulkan-drivers"):
        scaling().graph.compile("y")
    print(kg.adapters(), scaling().graph.check("y").outputs["y"])
    """
    process = python(code, VK_DRIVER_FILES="none", VK_ICD_FILENAMES="none", __EGL_VENDOR_LIBRARY_FILENAMES="none")
    assert output_of(process) == "[] [2. 4. 6.]\n"
