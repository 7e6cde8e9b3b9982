"""Explaining Numba's error for a NamedTuple whose field has different types in two branches."""

import inspect
import re
from typing import Any

# The first line of Numba's error, for two return statements or two assignments to a variable.
_CONFLICT = re.compile(r"(?:Can't unify return type from the following types:|Cannot unify) (.*)")
_TUPLE_TYPE = re.compile(r"(\w+)\(((?:[^()]|\([^()]*\))*)\)")  # as in Outcome(bool, float64)


def _split_field_types(text: str) -> list[str]:
    """Split "bool, array(int64, 1d, C)" into two types, and likewise "float64 x 2"."""
    if repeated := re.fullmatch(r"(.*) x (\d+)", text):
        return [repeated[1]] * int(repeated[2])
    return re.split(r", (?![^(]*\))", text)


def describe_type_conflict(message: str, dispatcher: Any) -> str:
    """Name each field whose types conflict in Numba's `message`, or return "" if it has none.

    The tuple's class is looked up among the variables of the compiled function `dispatcher`.
    """
    conflict = _CONFLICT.search(message)
    tuple_types = _TUPLE_TYPE.findall(conflict[1]) if conflict else []
    class_names = {name for name, _ in tuple_types}
    if len(class_names) != 1:
        return ""
    function, class_name = dispatcher.py_func, class_names.pop()
    namespace = {**function.__globals__, **inspect.getclosurevars(function).nonlocals}
    field_names = getattr(namespace.get(class_name), "_fields", ())
    field_types = [_split_field_types(text) for _, text in tuple_types]
    sentences = []
    for name, *types in zip(field_names, *field_types, strict=False):
        if len(set(types)) > 1:
            is_array = any("array" in type_name for type_name in types)
            conversion = ".astype(np.float64)" if is_array else "float(...)"
            sentences.append(
                f"The field {name} of {class_name} is {' and '.join(dict.fromkeys(types))} in "
                f"different branches. Give it one type in every branch, as with {conversion}."
            )
    return " ".join(sentences)
