"""Calling fastevo has no process-wide side effect."""

import pytest
from helpers.processes import run_python

pytestmark = pytest.mark.slow


def test_nothing_changes_process_wide(working_directory):
    code = """
import gc, os, signal, sys, threading, matplotlib, numba, numpy as np, pytest
def state():
    return (
        {name: value for name, value in vars(numba.config).items() if name.isupper()},
        dict(os.environ), os.getcwd(), list(sys.path), gc.get_threshold(), gc.get_freeze_count(),
        [signal.getsignal(number) for number in signal.valid_signals()], np.geterr(),
        np.random.get_state()[1].tolist(), dict.copy(matplotlib.rcParams), threading.active_count(),
    )
before = state()
import fastevo
fastevo.plot(fastevo.frontier(meanings=[4, 5], noise=[2, 3], runs=4, out="a.h5"))
fastevo.evolve(generations=2, runs=4)
fastevo.export("a.h5", "csv")
assert state() == before
with pytest.raises(ValueError, match="not initialized"):
    numba.threading_layer()
"""
    assert run_python(code) == ""


def test_the_users_parallel_function_keeps_its_own_layer():
    code = """
import numba, numpy as np
from concurrent.futures import ThreadPoolExecutor
{}
@numba.njit(parallel=True, nogil=True)
def total(x):
    return np.sqrt(x).sum()
total(np.ones(9))
print(numba.threading_layer())
if numba.threading_layer() != "workqueue":  # which aborts, with or without fastevo
    print(set(ThreadPoolExecutor(2).map(total, [np.ones(10**6)] * 50)))
"""
    used = "import fastevo; fastevo.frontier(meanings=4, runs=4)"
    assert run_python(code.format(used)) == run_python(code.format(""))
