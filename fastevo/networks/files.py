"""Read a network file in the format that its extension names."""

import gzip
import io
import re
from pathlib import Path

import numpy as np
import scipy

from ..options.parsers import ValidationError
from .edge_list import EdgeList, ReadOptions, check_count, convert_graph
from .graph_formats import parse_adjacency_list, parse_gml, parse_pajek, parse_xml
from .tables import read_table

MAX_BYTES = 200 * 10**6  # This limit applies after decompression.
FORMATS = {
    ".graphml": "GraphML",
    ".gexf": "GEXF",
    ".gml": "GML",
    ".adjlist": "an adjacency list",
    ".net": "Pajek",
    ".paj": "Pajek",
    ".pajek": "Pajek",
    ".mtx": "Matrix Market",
    ".mm": "Matrix Market",
}
TEXT_PARSERS = {"GML": parse_gml, "Pajek": parse_pajek, "an adjacency list": parse_adjacency_list}
SIGNATURES = {  # A file that begins with one of these patterns is not a table.
    r"\*(Vertices|Network)\b": "a Pajek file must end in .net",
    r"(Creator .*\s+)?(Version .*\s+)?graph\s*\[": "a GML file must end in .gml",
    r"<(\?xml|graphml|gexf)": "an XML file must end in .graphml or .gexf",
    r'[\[{]\s*["\[{]|(strict )?(di)?graph\b.*\{|DL\s+N\s*=': "JSON, DOT and DL are not supported",
}


def _read_matrix_market(text: str, options: ReadOptions) -> EdgeList:
    if options.columns:
        raise ValidationError("a matrix has no columns for `network_columns` to choose")
    content = f"{text.strip()}\n".encode()
    size, column_count, entry_count, layout, field, symmetry = scipy.io.mminfo(io.BytesIO(content))
    if size != column_count or field == "complex":
        raise ValueError(f"a {field} matrix of {size} × {column_count} is not an adjacency matrix")
    check_count(max(size, entry_count), "rows or entries")
    # SciPy reads only the valid prefix of a line, so that 7,5 is 7. NumPy rejects such values.
    width = 2 * (layout == "coordinate") + (field != "pattern")
    entry_type = [("entry", int if field == "pattern" else float, width)]
    if re.search(r"^[^%\n]*[\d.][dD][-+]?\d", text, re.MULTILINE):
        raise ValueError("Fortran's exponents, as in 1.0D+02, are not supported; replace D with E")
    _, *lines = (line for line in text.split("\n") if line.strip()[:1] not in "%")
    if lines and (np.loadtxt(lines, entry_type)["entry"] % 1).any() and field == "integer":
        raise ValueError("its header says integer, but it has fractions")
    matrix = scipy.sparse.coo_array(scipy.io.mmread(io.BytesIO(content), spmatrix=False))
    is_edge = (matrix.data != 0) & ((matrix.row >= matrix.col) | (symmetry != "symmetric"))
    endpoints, weights = np.column_stack(matrix.coords)[is_edge], matrix.data[is_edge].astype(float)
    nodes = [str(i + 1) for i in range(size)]
    return EdgeList(nodes, endpoints, None if (weights == 1).all() else weights, "Matrix Market")


def _parse_content(content: bytes, file_format: str, options: ReadOptions) -> EdgeList:
    if file_format in ("GraphML", "GEXF"):
        labels, edges = parse_xml(content)
    elif "\0" in (text := io.TextIOWrapper(io.BytesIO(content), "utf-8-sig").read()):
        raise UnicodeError
    elif file_format in TEXT_PARSERS:
        labels, edges = TEXT_PARSERS[file_format](text)
    elif file_format == "Matrix Market" or re.match(r"\s*%%?MatrixMarket", text, re.IGNORECASE):
        return _read_matrix_market(text, options)
    else:
        for signature, message in SIGNATURES.items():
            if re.match(rf"\s*({signature})", text, re.IGNORECASE):
                raise ValueError(message)
        check_count(text.count("\n"), "lines")
        return read_table(text, options)
    if len(set(labels.values()) - {None}) < len(labels):  # Only distinct labels can be names.
        labels = {node: node for node in labels}
    return convert_graph(labels, edges, options, file_format)


def read_file(path: Path, options: ReadOptions) -> EdgeList:
    """Return the network in the file at `path`, which may be gzipped."""
    file_format = FORMATS.get(Path(path.name.lower().removesuffix(".gz")).suffix, "a table")
    try:
        with gzip.open(path) if path.suffix.lower() == ".gz" else path.open("rb") as file:
            content = file.read(MAX_BYTES + 1)
        if len(content) > MAX_BYTES:
            raise ValidationError(
                f"it holds more than {MAX_BYTES // 10**6} MB of text, which is the limit"
            )
        return _parse_content(content, file_format, options)
    except ValidationError, MemoryError:
        raise
    except UnicodeError:
        raise ValidationError(
            "that file is not UTF-8 text; save it as UTF-8, or as CSV UTF-8"
        ) from None
    except KeyError as error:
        raise ValidationError(
            f"it cannot be read as {file_format}: the node or field {error} is missing"
        ) from None
    except Exception as error:  # gzip, csv, expat and SciPy each have their own exception types.
        raise ValidationError(f"it cannot be read as {file_format}: {error!s:.200}") from None
