"""Generate docs/reference.md from the public docstrings: python docs/build_reference.py"""

import inspect
import re
import textwrap
from annotationlib import Format
from pathlib import Path
from typing import Any

import fastevo
from fastevo import primitives

REFERENCE_PATH = Path(__file__).with_name("reference.md")
INTRODUCTION = """# API reference

`python docs/build_reference.py` generates this page from the docstrings. Each name is an attribute
of `fastevo` or of `fastevo.primitives`, and each example runs in an empty directory."""
PUBLIC_OBJECTS = {name: getattr(fastevo, name) for name in fastevo.__all__} | {
    f"primitives.{name}": getattr(primitives, name)
    for name in primitives.__all__
    if name not in fastevo.__all__
}
LIST_SECTIONS = ("Parameters", "Other Parameters", "Returns", "Raises", "See Also")


def parse_sections(public_object: Any) -> dict[str, str]:
    """Return the sections of a NumPy-style docstring by title. The introduction's title is ""."""
    docstring = inspect.getdoc(public_object) or ""
    introduction, *parts = re.split(r"^(\w[\w ]*)\n-{3,}\n", docstring, flags=re.MULTILINE)
    return {"": introduction} | dict(zip(parts[::2], parts[1::2], strict=True))


def parse_entries(section: str) -> list[tuple[str, str, str]]:
    """Return the name, type and description of each `name : type` entry in `section`."""
    entries = []
    for entry in re.split(r"\n(?=\S)", section.strip()):
        heading, _, description = entry.partition("\n")
        name, _, type_name = heading.partition(" : ")
        entries.append((name, type_name, " ".join(description.split())))
    return entries


def get_signature(function: Any) -> inspect.Signature:
    """Return the signature of `function` without annotations, since its docstring has the types."""
    parameters = inspect.signature(function, annotation_format=Format.STRING).parameters.values()
    return inspect.Signature([p.replace(annotation=p.empty) for p in parameters])


def format_section(title: str, text: str) -> str:
    if title not in LIST_SECTIONS:
        return re.sub(r"^>>> .*(\n.+)*", r"```pycon\n\g<0>\n```", text.strip(), flags=re.MULTILINE)
    items = []
    for name, type_name, description in parse_entries(text):
        heading = f"- `{name}` ({type_name})" if type_name else f"- `{name}`"
        items.append(f"{heading}: {description}" if description else heading)
    return "\n".join(items)


def build_reference() -> str:
    links = [f"[`{name}`](#{name.lower().replace('.', '')})" for name in PUBLIC_OBJECTS]
    blocks = [INTRODUCTION, ", ".join(links)]
    for name, public_object in PUBLIC_OBJECTS.items():
        blocks.append(f"## {name}")
        if not inspect.isclass(public_object):
            call = f"fastevo.{name}{get_signature(public_object)}"
            lines = textwrap.fill(call, 100, subsequent_indent="    ", break_on_hyphens=False)
            blocks.append(f"```text\n{lines}\n```")
        for title, text in parse_sections(public_object).items():
            if title:
                blocks.append(f"**{title}**")
            blocks.append(format_section(title, text))
    return "\n\n".join(blocks) + "\n"


if __name__ == "__main__":
    REFERENCE_PATH.write_text(build_reference(), "utf-8")
