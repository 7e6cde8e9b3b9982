"""Attribute a command's time to libraries and to inlined kernel functions. It needs Linux."""

import ast
import os
import re
import subprocess
import sys
import tempfile
from collections import Counter
from collections.abc import Iterator
from functools import cache
from pathlib import Path

from platformdirs import user_cache_dir

from .measure import Rows

HERTZ = 2000
MIN_FRACTION = 0.005
# The time of functions in these files, such as vector arithmetic, is attributed to their callers.
SUPPORT_FILES = re.compile(r"site-packages|kernels/support/(?!rng)|user_models/")
LIBRARIES = {
    "libllvmlite": "LLVM: compiling, or loading from the cache",
    "libpython|bin/python": "the Python interpreter",
    "kernel.kallsyms": "the operating system",
    "/libc[.-]|/ld-": "the C library",
}


def _capture_output(*arguments: object, stdin_text: str | None = None) -> str:
    return subprocess.check_output(list(map(str, arguments)), input=stdin_text, text=True)


def _record_samples(arguments: list[str], directory: Path) -> Counter[tuple[int, str]]:
    """Run fastevo with `arguments`, and count the samples of each (address, library)."""
    root, data_path = Path(__file__).parents[1], directory / "perf.data"
    environment = os.environ | {
        "NUMBA_CACHE_DIR": user_cache_dir("fastevo-profile"),
        "PYTHONPATH": os.pathsep.join(filter(None, [str(root), os.getenv("PYTHONPATH")])),
    }
    perf = ["perf", "record", "-q", "-N", "-e", "cpu-clock", "-F", str(HERTZ), "-o", str(data_path)]
    command = [sys.executable, "-m", "bench.profiled_command", str(directory), *arguments]
    if status := subprocess.call([*perf, *command], env=environment, stdout=sys.stderr):
        raise SystemExit(status)
    lines = _capture_output("perf", "script", "-i", data_path, "-F", "ip,dso").splitlines()
    samples = (line.split(maxsplit=1) for line in lines)
    return Counter((int(address, 16), library.strip("()")) for address, library in samples)


def _iter_inline_stacks(path: Path, addresses: set[int]) -> Iterator[tuple[int, list[str]]]:
    """Yield each of `addresses` in the object file `path` with its functions, innermost first."""
    headers = _capture_output("objdump", "-h", path)
    for section, size, start in re.findall(r"(\.l?text\S*) +(\w+) +(\w+)", headers):
        base = int(start, 16)
        section_addresses = [a for a in addresses if base <= a < base + int(size, 16)]
        if section_addresses:
            offsets = "\n".join(hex(address - base) for address in section_addresses)
            output = _capture_output(
                "addr2line", "-afi", "-j", section, "-e", path, stdin_text=offsets
            )
            entries = re.split("^0x.*\n", output, flags=re.M)[1:]
            for address, entry in zip(section_addresses, entries, strict=True):
                yield address, list(filter(None, map(_find_function, entry.splitlines()[1::2])))


@cache
def _find_function(location: str) -> str | None:
    """Return a label for the function that contains `location`, which is FILE:LINE."""
    file, _, line = location.split(" (")[0].rpartition(":")
    if SUPPORT_FILES.search(file) or not (line.isdecimal() and Path(file).is_file()):
        return None
    for node in ast.parse(Path(file).read_bytes()).body:
        if isinstance(node, ast.FunctionDef) and int(line) <= (node.end_lineno or 0):
            return f"`{node.name}` in {Path(file).name}"
    return None


def profile_command(arguments: list[str]) -> Iterator[Rows]:
    """Yield a table of the time in each library, and one of the time in each kernel function."""
    stacks: dict[int, list[str]] = {}
    with tempfile.TemporaryDirectory() as directory:
        samples = _record_samples(arguments, Path(directory))
        jit_addresses = {address for address, library in samples if "perf-" in library}
        for path in Path(directory).glob("*.o"):
            stacks.update(_iter_inline_stacks(path, jit_addresses))
    by_library, exclusive, inclusive = Counter[str](), Counter[str](), Counter[str]()
    for (address, library), count in samples.items():
        if address in jit_addresses:
            functions = stacks.get(address) or ["(Numba's own code)"]
            exclusive[functions[0]] += count
            inclusive.update(dict.fromkeys(functions, count))
            library = "compiled kernels"
        labels = (label for pattern, label in LIBRARIES.items() if re.search(pattern, library))
        by_library[next(labels, Path(library).name.split(".")[0])] += count
    yield _format_counts(["all threads' time in", "seconds", "share"], by_library)
    header = ["step", "seconds", "share of the kernels", "with the steps inlined in it"]
    yield _format_counts(header, exclusive, inclusive)


def _format_counts(header: list[str], *counters: Counter[str]) -> Rows:
    yield header
    total = counters[0].total()
    for name in sorted(counters[-1], key=lambda name: -counters[0][name]):
        if counters[-1][name] >= MIN_FRACTION * total:
            fractions = [f"{counter[name] / total:.1%}" for counter in counters]
            yield [name, f"{counters[0][name] / HERTZ:.2f}", *fractions]
