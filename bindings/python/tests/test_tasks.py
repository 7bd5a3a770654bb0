"""Python functions as host tasks."""

import threading

import kernelgraph as kg
import numpy as np
import pytest
from support import fails, scaling, step


def test_a_task_runs_between_kernels():
    it = scaling([[1, 2], [3, 4]])
    turned, z = it.graph.buffer("turned", shape=it.x.shape), it.graph.buffer("z", shape=it.x.shape)

    def transpose(y, run, out):
        out[...] = y.T + run

    it.graph.task(transpose, reads=[it.y, kg.RUN_NUMBER], writes=[turned])
    it.graph.launch(it.ops.scale(input=turned, output=z, value=10), threads=4)
    program = it.graph.compile(z)
    assert step(program, z) == [[20, 60], [40, 80]]
    assert step(program, z) == [[30, 70], [50, 90]]


def test_what_a_task_raises_is_the_cause():
    it = scaling()
    it.graph.task(lambda y: 1 / 0, reads=[it.y], keep=True, name="divide")
    with fails("task", "divide", "ZeroDivisionError") as caught:
        step(it.graph.compile(it.y), it.y)
    assert isinstance(caught.value.__cause__, ZeroDivisionError)


def test_a_task_that_returns_its_result_is_told_to_fill_it_in():
    it = scaling()
    it.graph.task(lambda y: y * 2, writes=[it.y])
    with fails("task", "must return None"):
        step(it.graph.compile(it.y), it.y)


def test_a_task_cannot_wait_for_its_own_program():
    it = scaling()
    it.graph.task(lambda: program.finish(), keep=True)
    program = it.graph.compile(it.y)
    with fails("task", "its own program"):
        program.run().wait()


def test_a_wait_releases_the_gil_and_threads_share_a_program():
    it, arrays, gate = scaling(), [], threading.Event()
    it.graph.task(lambda y: gate.wait() and arrays.append(y), reads=[it.y], keep=True)
    program = it.graph.compile(it.y)
    threads = [threading.Thread(target=lambda: program.run().wait()) for _ in range(4)]
    for thread in threads:
        thread.start()
    gate.set()
    for thread in threads:
        thread.join()
    assert np.array_equal(arrays, [[2, 4, 6]] * 4)


def test_only_an_error_that_nobody_saw_is_printed(capsys):
    it = scaling()
    it.graph.task(lambda: 1 / 0, keep=True)
    with it.graph.compile(it.y) as program, fails("task"):
        program.run().wait()
    assert capsys.readouterr().err == ""
    with it.graph.compile(it.y) as program:
        program.run()
    assert "ZeroDivisionError" in capsys.readouterr().err


@pytest.mark.parametrize(("failing", "runs"), [(0, 2), (1, 5), (3, 40)])
def test_a_failure_is_not_lost_when_later_runs_succeed(failing, runs):
    it = scaling()
    it.graph.task(lambda run: 1 / (run - failing) and None, reads=[kg.RUN_NUMBER], keep=True)
    program = it.graph.compile(it.y)
    for _ in range(runs):
        program.run()
    with fails("task", "ZeroDivisionError"):
        program.read(it.y)
    assert program.read(it.y).tolist() == [2, 4, 6]
