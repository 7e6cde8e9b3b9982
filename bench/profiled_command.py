"""Run fastevo for the profiler: python -m bench.profiled_command DIRECTORY ARGUMENTS...

On exit, this writes the object files that LLVM has registered for debuggers to DIRECTORY.
"""

import ctypes
import subprocess
import sys
import warnings
from pathlib import Path

from numba.core.errors import NumbaDebugInfoWarning

from fastevo.cli.main import main
from fastevo.kernels.support.numba_compat import emit_line_tables


class JitCodeEntry(ctypes.Structure):
    """A node of the linked list in GDB's JIT interface."""

    _fields_ = [(name, ctypes.c_uint64) for name in ("next", "previous", "start", "size")]


def write_object_files(output_directory: Path) -> None:
    maps = Path("/proc/self/maps").read_text().splitlines()
    address_range, *_, library = next(line for line in maps if "libllvmlite" in line).split(
        maxsplit=5
    )
    symbols = subprocess.check_output(["nm", library], text=True).splitlines()
    offset = next(line for line in symbols if line.endswith(" __jit_debug_descriptor")).split()[0]
    descriptor = int(address_range.split("-")[0], 16) + int(offset, 16)
    address = ctypes.c_uint64.from_address(descriptor + 16).value  # This field is first_entry.
    while address:
        entry = JitCodeEntry.from_address(address)
        (output_directory / f"{address:x}.o").write_bytes(ctypes.string_at(entry.start, entry.size))
        address = entry.next


if __name__ == "__main__":
    warnings.simplefilter("ignore", NumbaDebugInfoWarning)
    emit_line_tables()
    object_directory = Path(sys.argv.pop(1))
    try:
        main()
    finally:
        write_object_files(object_directory)
