"""The methods that a backend of the primitives implements.

To add a backend, write its tables and its state as named tuples whose first field is `methods`,
implement these methods, and select it in fastevo/primitives/native_world.py. Arguments are already
validated, and a state is locked during a call.
"""

from numba import types

from ...support.objects import OBJECT, Interface
from .records import COST, OBSERVATION, WORLD

_VECTOR, _MATRIX, _LANGUAGE = types.float64[::1], types.float64[:, ::1], types.int64[::1]
_INPUT_LANGUAGE = types.Array(types.int64, 1, "A", readonly=True)

BACKEND = Interface()
_declare = BACKEND.declare_method

# Methods of the tables.

# (world) -> a state that holds the prior
create_state = _declare(OBJECT(WORLD))
# (language) -> the index of its class
classify_language = _declare(types.int64(_INPUT_LANGUAGE))
# (world, logs, joint) -> the state that `export_state` wrote; enumerated only
import_state = _declare(OBJECT(WORLD, _MATRIX, _MATRIX))

# Methods of a state.

copy_state = _declare(OBJECT())
# () -> a state over the type of a first or a further partner, which replaces this one
add_partner = _declare(OBJECT())
# (counts[meaning, signal], error): multiply by S0
observe_counts = _declare(types.void(_MATRIX, types.float64))
# (observation, cost): multiply by L0, S1 or L0_BY_TYPE; the last requires a partner
observe_event = _declare(types.void(OBSERVATION, COST))
# (likelihood[language]) -> False, with no change, if no language would remain; enumerated only
observe_values = _declare(types.boolean(COST))
# (random bits, language to write) -> the partner's type, or 0 without a partner
sample_language = _declare(types.int64(types.uint64, _LANGUAGE))
# (random bits, language to write); with a partner, enumerated only
find_mode = _declare(types.void(types.uint64, _LANGUAGE))
# (by_type, shares to write) -> log2 of the evidence, unless by_type. The shares are over the
# partner's types if by_type, and otherwise over the classes.
summarize_state = _declare(types.float64(types.boolean, _VECTOR))
# (logs[type, language], joint[theta, language]): write the likelihood as the enumerated state
# holds it. Without a partner, `logs` has one row and `joint` none. Not for the enumerated backend.
export_state = _declare(types.void(_MATRIX, _MATRIX))
