"""The entries of a fingerprint, which is a JSON object of digests.

Two fingerprints are compared on the keys that they share. The first word of a key says what its
digest covers; any other key belongs to a built-in model's test jobs.
"""

import ast
import json
from collections.abc import Iterable, Iterator, Mapping
from itertools import accumulate
from typing import Any

from ..options.parsers import compute_digest

MODULE_KEY = "module"  # alone, it is the model's own file
CODE_KINDS = ("syntax", "value", MODULE_KEY)
VERIFICATION_KIND = "run"
SECTION_SEPARATOR = "\n\n\n"  # in the attribute `source`


def digest_syntax(source: str) -> str:
    """Return the digest of a syntax tree, which comments and formatting do not change."""
    try:
        # A method is indented, and so parses only inside a block.
        text = ast.unparse(ast.parse(f"if 1:\n{source}" if source[:1] in (" ", "\t") else source))
    except SyntaxError:
        text = source
    return compute_digest(text.encode())


def _migrate_source_digests(entries: dict[str, str], source: str) -> Iterator[tuple[str, str]]:
    """Yield syntax digests for the texts whose digests version 0.1.0 stored."""
    sections = source.split(SECTION_SEPARATOR)
    for text in accumulate(sections, lambda *pair: SECTION_SEPARATOR.join(pair)):
        if compute_digest(text.encode()) == entries.get("source file"):
            yield MODULE_KEY, digest_syntax(text)
    for key, stored_digest in entries.items():
        name = key.removeprefix("source ")
        for text in (section.removeprefix(f"# {name}\n") for section in sections):
            # A method was stored without the indentation of its first line, so it is left out.
            is_function = f"\ndef {name.rpartition('.')[2]}(" in f"\n{text}"
            is_method = "(self" in text or "(cls" in text
            if is_function and not is_method and compute_digest(text.encode()) == stored_digest:
                yield f"syntax {name}", digest_syntax(text)


def parse_fingerprint(provenance: Mapping[str, Any]) -> dict[str, str]:
    """Return a fingerprint's entries; none for the single hash of the oldest results."""
    if not provenance["fingerprint"].startswith("{"):
        return {}
    entries: dict[str, str] = json.loads(provenance["fingerprint"])
    if any(key.startswith("source ") for key in entries):
        return entries | dict(_migrate_source_digests(entries, provenance.get("source", "")))
    return entries


def find_verification_key(keys: Iterable[str]) -> str | None:
    """Return the first key that names a verification run, if any."""
    return next((key for key in keys if key.split()[0] == VERIFICATION_KIND), None)


def find_differing_keys(first: Mapping[str, str], second: Mapping[str, str]) -> list[str]:
    return sorted(key for key in first.keys() & second.keys() if first[key] != second[key])


def format_code_keys(keys: list[str]) -> str:
    """Name up to three of the functions, values and modules among `keys`, the narrowest first."""
    names = [
        "file" if key == MODULE_KEY else key.removeprefix("syntax ")
        for kind in CODE_KINDS
        for key in keys
        if key.split()[0] == kind
    ]
    return " and ".join(names[:3])
