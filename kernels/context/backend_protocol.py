"""The operations that the model's rules require of an inference backend.

A backend holds one generation's posteriors. `enumerated/` stores a weight for every language.
`factored/` stores a table for every signal, which scales to trillions of languages. Both are exact.
`agents` is the backend's own named tuple, whose class selects the implementation.

An `observation` is the index of a meaning together with what the agent knows of its context.
"""

from typing import Any

from ..support.dispatch import declare_method
from ..support.jit import Array
from ..support.rng import Bits


@declare_method
def learn_from_data(agents: Any, data: Array) -> None:
    """Initialize a new generation from the counts data[meaning, signal] (eq. 1)."""
    raise NotImplementedError


@declare_method
def start_block(agents: Any, partner: int) -> None:
    """Start the block of rounds with `partner`, who has the learned posterior (eqs. 8 and 9)."""
    raise NotImplementedError


@declare_method
def add_type_belief(agents: Any, sums: Array) -> None:
    """Add the speaker's P(t) for the current partner to sums[type]."""
    raise NotImplementedError


@declare_method
def sample_signal(agents: Any, observation: Any, shared: bool, bits: Bits, variate: Any) -> int:
    """Draw (t, l) from the speaker's posterior, and invert S1's CDF at `variate` (eq. 3)."""
    raise NotImplementedError


@declare_method
def interpret_signal(agents: Any, pair: Any, signal: Any, bits: Bits) -> Any:
    """Return L1 of `pair`'s target, in a language drawn from the listener's posterior (eq. 5)."""
    raise NotImplementedError


@declare_method
def update_posteriors(
    agents: Any, partner: int, pair: Any, observation: Any, signal: Any, shared: bool
) -> bool:
    """Update the listener from `pair`, and the speaker from `observation` (eqs. 6 and 7).

    Return False if `recompute_posteriors` must be called before the next round.
    """
    raise NotImplementedError


@declare_method
def recompute_posteriors(agents: Any, partner: int) -> None:
    """Recompute from counts any posterior whose weights are too small to be accurate."""
    raise NotImplementedError


@declare_method
def finalize_listener(agents: Any, partner: int) -> None:
    """Add the final posterior of listener `partner` to the population's."""
    raise NotImplementedError


@declare_method
def finalize_speaker(agents: Any, theta: Array) -> None:
    """Add the speaker's final posterior to the population's.

    With unshared context, also add its expected theta to theta[type].
    """
    raise NotImplementedError


@declare_method
def summarize_population(agents: Any, bits: Bits, shares: Array, control: Array) -> tuple[int, int]:
    """Write each group's mass in the population's posterior to `shares`.

    Return the indices of the most probable language and of one drawn from that posterior.
    """
    raise NotImplementedError


@declare_method
def list_languages(agents: Any, languages: Array, posterior: Array, control: Array) -> None:
    """Write the most probable languages to `languages`, and their mass to `posterior`.

    If `languages` is empty, write the mass of every language. Call `summarize_population` first.
    """
    raise NotImplementedError
