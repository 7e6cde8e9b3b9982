"""JSON that any parser accepts: infinity is written as {"float": "inf"}, and NaN likewise."""

import json
import math
from typing import Any


def _encode_nonfinite(value: Any) -> Any:
    if isinstance(value, dict):
        return {key: _encode_nonfinite(entry) for key, entry in value.items()}
    if isinstance(value, list | tuple):
        return [_encode_nonfinite(entry) for entry in value]
    if isinstance(value, float) and not math.isfinite(value):
        return {"float": str(value)}
    return value


def _decode_nonfinite(mapping: dict[str, Any]) -> Any:
    if len(mapping) == 1 and mapping.get("float") in ("inf", "-inf", "nan"):
        return float(mapping["float"])
    return mapping


def dump_json(value: Any) -> str:
    try:
        return json.dumps(value, allow_nan=False)  # avoids a slow pass over a large graph
    except ValueError:
        return json.dumps(_encode_nonfinite(value))


def parse_json(text: str) -> Any:
    return json.loads(text, object_hook=_decode_nonfinite)
