"""`World`: the meanings and signals of a model, and the prior over its languages."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, ClassVar, Self

from ..errors import InputError
from ..models.context import world as geometry
from ..models.context.backends import InferenceBackend, select_backend
from ..models.context.options import Evolve
from ..models.context.priors import Partners, get_custom_weights, parse_prior_weights
from ..options.declarations import get_option_specs, parse_value
from ..options.parsers import Label, LabeledValue, make_choice_parser, parse_flag
from .literal_worlds import check_literal_prior, check_literal_size, compute_pooled_bits
from .native_world import WORLD

_OPTIONS: dict[str, Any] = get_option_specs(Evolve)


@dataclass(frozen=True, repr=False)
class World:
    """The meanings and signals of a model, and a prior over its languages.

    Annotate a parameter of a model with it, or call `create_world`. Compiled code can read its
    attributes `meaning_count`, `signal_count` and `feature_count`. Worlds are immutable, and are
    compared by content.

    Examples
    --------
    >>> import fastevo
    >>> world = fastevo.primitives.create_world("2x3")
    >>> world, world.meaning_count, world.signal_count
    (<World 2x3>, 6, 6)
    """

    _numba_type_: ClassVar[Any] = WORLD
    features: str
    alphabet: int | tuple[int, ...] | None
    prior: Label
    class_bits: str | None  # None for the default
    literal: bool = False  # whether it was requested; see `is_literal_only`

    @cached_property
    def geometry(self) -> geometry.World:
        """The meanings, signals, contexts and classes."""
        return geometry.get_unchecked_world(self.features, self.alphabet)

    @property
    def is_literal_only(self) -> bool:
        """Whether its posteriors support no observation but `observe_literal_speaker`."""
        return self.literal or geometry.explain_size_limit(self.geometry) is not None

    @property
    def meaning_count(self) -> int:
        return len(self.geometry.meanings)

    @property
    def signal_count(self) -> int:
        return len(self.geometry.signals)

    @property
    def feature_count(self) -> int:
        return len(self.geometry.values)

    @property
    def label(self) -> str:
        """A short name without commas, such as 2x2 or 3x3-alphabet-4-uniform."""
        terms = [self.features]
        if isinstance(self.alphabet, tuple):
            terms.append(f"alphabet-{'_'.join(map(str, self.alphabet))}")
        elif self.alphabet:
            terms.append(f"alphabet-{self.alphabet}")
        if self.prior != "classes":
            terms.append(str(self.prior))
        if self.class_bits:
            terms.append(f"bits-{self.class_bits.replace(',', '_')}")
        if self.literal:
            terms.append("literal")
        return "-".join(terms)

    def to_content(self) -> dict[str, Any]:
        """Return the JSON-serializable arguments of `create_world` for this world."""
        return {
            "features": self.features,
            "prior": self.prior.data if isinstance(self.prior, LabeledValue) else self.prior,
            "alphabet": self.alphabet,
            "class_bits": self.class_bits,
        } | ({"literal": True} if self.literal else {})

    @classmethod
    def from_content(cls, content: dict[str, Any]) -> World:
        """Return the world whose `to_content` is `content`."""
        return create_world(**content)

    def get_class_bits(self) -> str:
        """Return the bits of one language of each class, for the priors classes and uniform."""
        if self.prior == "uniform":
            return "0,0,0,0,0"
        return self.class_bits or _parse_option("class_bits", compute_pooled_bits(self.geometry))

    def select_backend(self) -> InferenceBackend:
        """Return the backend that a posterior starts in, or raise InputError if there is none."""
        prior = "classes" if self.prior == "uniform" else self.prior
        return select_backend(self.geometry, prior, self.get_class_bits(), Partners(1, None, True))

    def __reduce__(self) -> tuple[type[Self], tuple[Any, ...]]:
        return type(self), (self.features, self.alphabet, self.prior, self.class_bits, self.literal)

    def __repr__(self) -> str:
        return f"<World {self.label}>"


def _parse_prior(value: Any) -> Label:
    if isinstance(value, str):
        return make_choice_parser("classes", "uniform", "coding-length")(value)
    return parse_prior_weights(value)


def _parse_option(name: str, value: Any) -> Any:
    return parse_value(name, value, _OPTIONS[name].parse)


def _parse_alphabet(value: Any, feature_count: int) -> int | tuple[int, ...]:
    if not isinstance(value, list | tuple):
        return _parse_option("alphabet", value)
    if len(value) != feature_count:
        raise InputError(
            f"`alphabet` has {len(value)} numbers, but a signal has {feature_count} positions"
        )
    counts = tuple(_parse_option("alphabet", count) for count in value)
    return counts if len(set(counts)) > 1 else counts[0]


def create_world(
    features: str,
    prior: Any = "classes",
    *,
    alphabet: int | Sequence[int] | None = None,
    class_bits: Any = None,
    literal: bool = False,
) -> World:
    """Create a world of meanings and signals, with a prior. Call this from Python only.

    Parameters
    ----------
    features : str
        The number of values of each feature, such as "2x2", "3x3" or "2x2x2". A world of over 12
        meanings, 36 signals or 2^53 languages supports literal observations only. Its limits are
        27 meanings, 64 signals and 100,000 compositional languages.
    prior : str or array_like
        "classes", "uniform", "coding-length", or a weight for each language, in order or labelled.
        The last two require a world of at most 300,000 languages.
    alphabet : int or sequence of int, optional
        The number of characters at every position of a signal, or at each one. The default is the
        number of values of that position's feature.
    class_bits : sequence of float, optional
        The bits of a degenerate, one-feature, compositional, hybrid and holistic language,
        for the prior "classes". The default in 2x2 is 0, 2, 13, 16, 22. Above 16 meanings,
        holistic languages count as hybrids, and must have the same bits.
    literal : bool
        Whether to support literal observations only in a smaller world too. That is faster, and
        gives the same probabilities with other random draws.

    Returns
    -------
    World
        Its meanings and signals are in the order of `fastevo.languages`.

    Examples
    --------
    >>> import fastevo
    >>> fastevo.primitives.create_world("3x3", prior="uniform")
    <World 3x3-uniform>
    """
    features = _parse_option("features", features)
    world = World(
        features,
        None if alphabet is None else _parse_alphabet(alphabet, len(features.split("x"))),
        parse_value("prior", prior, _parse_prior),
        None if class_bits is None else _parse_option("class_bits", class_bits),
        parse_value("literal", literal, parse_flag),
    )
    if world.class_bits and world.prior != "classes":
        raise InputError(f"`class_bits` affects only the `prior` classes, not {world.prior}")
    if world.is_literal_only:
        check_literal_size(world.geometry)
        check_literal_prior(world.geometry, world.prior, world.get_class_bits())
        return world
    world.select_backend()
    if isinstance(world.prior, LabeledValue):
        weights = get_custom_weights(world.geometry, world.prior)
        return replace(world, prior=LabeledValue.from_data(weights))
    return world
