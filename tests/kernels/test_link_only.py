"""Internal kernel functions have no machine code of their own, and work inside their callers."""

import numba
import pytest

from fastevo.kernels.support.jit import jit_alloc, jit_no_alloc


@jit_no_alloc
def compute_square(value):
    return value * value


@jit_alloc
def print_and_check_square(value):
    print("square", compute_square(value))  # printing needs the function's environment
    if value < 0:
        raise ValueError("negative")
    return compute_square(value)


def test_only_the_outermost_caller_has_machine_code(capsys):
    call_kernel = numba.njit(lambda value: print_and_check_square(value))
    assert call_kernel(7) == 49
    assert capsys.readouterr().out == "square 49\n"
    with pytest.raises(ValueError, match="negative"):
        call_kernel(-1)
    (callee,) = compute_square.overloads.values()
    assert not list(callee.library.get_defined_functions())
