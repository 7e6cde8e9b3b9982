"""Imitate another CPU, on which NumPy's dispatched functions have other last bits."""

import ctypes

import numpy as np

DISPATCHED_UFUNCS = [
    "power",
    "exp",
    "exp2",
    "expm1",
    "log",
    "log2",
    "log10",
    "log1p",
    "cbrt",
    "sin",
    "cos",
    "tan",
    "sinh",
    "cosh",
    "tanh",
    "arcsin",
    "arccos",
    "arctan",
    "arctan2",
    "arcsinh",
    "arccosh",
    "arctanh",
]
REPLACE_LOOP_INDEX = 30  # of PyUFunc_ReplaceLoopBySignature in NumPy's C API table

_SIZES = ctypes.POINTER(ctypes.c_ssize_t)
_Loop = ctypes.CFUNCTYPE(None, ctypes.POINTER(ctypes.c_void_p), _SIZES, _SIZES, ctypes.c_void_p)
_ReplaceLoop = ctypes.PYFUNCTYPE(
    ctypes.c_int, ctypes.py_object, _Loop, ctypes.POINTER(ctypes.c_int), ctypes.POINTER(_Loop)
)
_installed_loops = []  # NumPy holds no reference to them


def _install_perturbed_loop(replace_loop, ufunc, dtype, integer_type):
    original_loop = _Loop()

    @_Loop
    def run_perturbed_loop(arguments, lengths, strides, data):
        original_loop(arguments, lengths, strides, data)
        for index in range(lengths[0]):
            bits = integer_type.from_address(arguments[ufunc.nin] + index * strides[ufunc.nin])
            bits.value += 1

    signature = (ctypes.c_int * ufunc.nargs)(*[np.dtype(dtype).num] * ufunc.nargs)
    assert replace_loop(ufunc, run_perturbed_loop, signature, ctypes.byref(original_loop)) == 0
    _installed_loops.append(run_perturbed_loop)


def perturb_dispatched_ufuncs():
    """Add one ulp to every result, for the rest of the process.

    The inner loops are replaced, because patching `np.power` would not affect the ** operator.
    """
    get_pointer = ctypes.PYFUNCTYPE(
        ctypes.POINTER(ctypes.c_void_p), ctypes.py_object, ctypes.c_char_p
    )(("PyCapsule_GetPointer", ctypes.pythonapi))
    api_table = get_pointer(np._core._multiarray_umath._UFUNC_API, None)
    replace_loop = _ReplaceLoop(api_table[REPLACE_LOOP_INDEX])
    for name in DISPATCHED_UFUNCS:
        _install_perturbed_loop(replace_loop, getattr(np, name), np.float64, ctypes.c_uint64)
        _install_perturbed_loop(replace_loop, getattr(np, name), np.float32, ctypes.c_uint32)
