"""Parse graph file formats, in each of which networkx silently drops or truncates some values."""

import re
from typing import Any
from xml.etree import ElementTree

from .edge_list import Edge, check_count

ParsedGraph = tuple[dict[Any, Any], list[Edge]]  # It has the label of each node id, and the edges.
# A token is quoted or bare. A comment and a time interval such as [1-5] match no group.
_PAJEK_TOKEN = re.compile(r"""%(?:\s.*|$)|\[[-\d,*]+]|"((?:\\.|[^"\\])*)"|'([^']*)'(?!\S)|(\S+)""")
_GEXF_ATTRIBUTES = ("start", "end", "id", "weight", "label")
_PAJEK_NODE_DATA = ("*partition", "*vector", "*permutation", "*cluster")


def parse_xml(content: bytes) -> ParsedGraph:
    """Parse GraphML or GEXF, including nested graphs. An edge may introduce a node."""
    root = ElementTree.fromstring(content)
    if len(root.findall("{*}graph")) != 1 or root.findall(".//{*}hyperedge"):
        raise ValueError("it must have exactly one top-level graph, and no hyperedges")
    keys = root.findall("{*}key") + root.findall(".//{*}attributes[@class='edge']/{*}attribute")
    titles, defaults, edges = dict[Any, Any](), dict[Any, Any](), list[Edge]()
    for key in keys:
        title = titles[key.get("id")] = key.get("attr.name") or key.get("title") or key.get("id")
        if key.get("for", "all") in ("edge", "all") and key.findtext("{*}default"):
            defaults[title] = key.findtext("{*}default")
    is_directed = bool(root.findall("{*}graph[@defaultedgetype='directed']"))
    for edge in root.iterfind(".//{*}edge"):
        values: dict[Any, str] = {}
        for data in edge.findall("{*}data") + edge.findall("{*}attvalues/{*}attvalue"):
            title = titles.get(key_id := data.get("key") or data.get("for"), key_id)
            # Several values of one attribute are joined, so that they are not a valid weight.
            values[title] = f"{values.get(title, '')} {data.get('value', data.text or '')}"
        values.pop("networkx_key", None)  # This only distinguishes parallel edges.
        values |= {name: edge.attrib[name] for name in _GEXF_ATTRIBUTES if name in edge.attrib}
        values |= {title: value for title, value in defaults.items() if title not in values}
        arc_count = 2 if is_directed and edge.get("type") == "mutual" else 1
        edges += [(edge.attrib["source"], edge.attrib["target"], values)] * arc_count
    nodes = [node.attrib["id"] for node in root.iterfind(".//{*}node")]
    return dict.fromkeys(nodes + [node for edge in edges for node in edge[:2]]), edges


def parse_gml(text: str) -> ParsedGraph:
    """Parse GML, which is a tree of key-value pairs with lists in square brackets."""
    from networkx.readwrite.gml import unescape

    stack: list[dict[str, list[Any]]] = [{}]  # Each open list maps a key to all its values.
    tokens = (token for token in re.findall(r'"[^"]*"|#.*|[^\s\[\]"]+|\S', text) if token[0] != "#")
    for key in tokens:
        if key == "]" and len(stack) > 1:
            stack.pop()
        elif (value := next(tokens, "]")) in ("]", '"') or not key.isidentifier():
            raise ValueError(f"expected a key and a value, got {key:.60} {value:.60}")
        elif value == "[":
            stack.append({})
            stack[-2].setdefault(key, []).append(stack[-1])
        elif re.fullmatch(r"[-+]?\d+(\.\d*)?", value):
            stack[-1].setdefault(key, []).append(float(value) if "." in value else int(value))
        else:
            value = unescape(re.sub(r" *\n\s*", " ", value.strip('"')))
            stack[-1].setdefault(key, []).append(value)
    if len(stack) > 1 or len(stack[0].get("graph", ())) != 1:
        raise ValueError("it must have exactly one graph, and a ] for each [")
    nodes, edges = (
        [{key: " ".join(map(str, values)) for key, values in entry.items()} for entry in entries]
        for entries in (stack[0]["graph"][0].get(name, []) for name in ("node", "edge"))
    )
    if len(labels := {node["id"]: node.get("label") for node in nodes}) < len(nodes):
        raise ValueError("two nodes have the same id")
    for edge in edges:
        edge.pop("key", None)  # This only distinguishes parallel edges.
    return labels, [(edge.pop("source"), edge.pop("target"), edge) for edge in edges]


def _split_pajek_sections(text: str) -> list[tuple[list[str], list[list[str]]]]:
    """Return the tokens of the heading and of the rows of each section that defines the graph."""
    sections: list[tuple[list[str], list[list[str]]]] = [(["*description"], [])]
    for line in map(str.strip, text.split("\n")):
        (previous, *_), rows = sections[-1]
        if line.startswith("*"):
            heading = line.lower().partition("%")[0].replace(":", " ").split()
            if heading[0] != "*vertices" or previous not in _PAJEK_NODE_DATA or rows:
                sections.append((heading, []))  # Node data has a *Vertices line of its own.
        elif line and not line.startswith("%"):
            rows.append([m[m.lastindex] for m in _PAJEK_TOKEN.finditer(line) if m.lastindex])
            if previous == "*vertices" and re.match(r'\S+\s+(“|"[^"]*$)', line):
                raise ValueError(f'a label needs a straight " at both ends: {line:.60}')
    return [s for s in sections if s[0][0] not in ("*network", "*description", *_PAJEK_NODE_DATA)]


def parse_pajek(text: str) -> ParsedGraph:
    """Parse a Pajek network or project, with the edges of all its relations."""
    sections = _split_pajek_sections(text)
    if [i for i, (heading, _) in enumerate(sections) if heading[0] == "*vertices"] != [0]:
        raise ValueError("it must have exactly one network, which begins with *Vertices")
    (_, *sizes), vertices = sections[0]
    count, first_mode_count = map(int, [*sizes, "0", "0"][:2])
    check_count(count, "vertices")
    listed = {row[0]: re.sub(r'\\(["\\])', r"\1", row[:2][-1]) for row in vertices}
    labels = {str(i): str(i) for i in range(1, count + 1)} | listed
    labels = labels if len(labels) == count else listed  # networkx may write other ids.
    if len(labels) != count or len(listed) < len(vertices):
        raise ValueError(f"its vertex lines do not match *Vertices {count}")
    edges: list[Edge] = []
    for (name, *_), rows in sections[1:]:
        if name in ("*edgeslist", "*arcslist"):
            edges += [(row[0], target, {}) for row in rows for target in row[1:]]
        elif name in ("*edges", "*arcs"):
            for row in rows:  # A prefix such as "2:" numbers a relation.
                if len(tokens := row[1:] if row[0].endswith(":") else row) < 2:
                    raise ValueError(f"the edge {' '.join(row):.60} must name two vertices")
                source, target, *fields = tokens
                if len(fields) % 2 or (fields and not fields[0].isalpha()):
                    fields.insert(0, "weight")  # An optional weight precedes key-value pairs.
                edges.append((source, target, dict(zip(fields[::2], fields[1::2], strict=False))))
        elif name == "*matrix":
            split = first_mode_count if len(rows) != count else 0
            sources, targets = list(labels)[: split or count], list(labels)[split:]
            if len(rows) != len(sources) or any(len(row) != len(targets) for row in rows):
                raise ValueError(f"its *Matrix must be {len(sources)} × {len(targets)}")
            for source, row in zip(sources, rows, strict=True):
                columns = (i for i, entry in enumerate(row) if float(entry))
                edges += [(source, targets[i], {"weight": row[i]}) for i in columns]
                check_count(len(edges), "edges or more")
        else:
            raise ValueError(f"its section {name} is not supported")
    return labels, edges


def parse_adjacency_list(text: str) -> ParsedGraph:
    rows = [re.split(r"^\s*#|\s#(?!\S)", line)[0].split() for line in text.split("\n")]
    labels = dict.fromkeys(node for row in rows for node in row)
    if invalid := next(filter(re.compile(r'[#"{]|[,;]$').search, labels), None):
        raise ValueError(f"{invalid} is ambiguous: put spaces between unquoted names, and around #")
    return labels, [(row[0], target, {}) for row in rows for target in row[1:]]
