"""The options of `frontier` and `trace`."""

from dataclasses import dataclass
from typing import Annotated, Any

from ...kernels.lexicon.limits import MAX_AGENTS, MAX_MEANINGS
from ...networks.options import (
    NETWORK_PARAMETER,
    LargestComponent,
    NetworkColumns,
    NetworkHeader,
    Unweighted,
)
from ...options.declarations import CommonOptions, Floats, Ints, Names, Option, Parameter
from ...options.parsers import (
    NumberParser,
    make_choice_parser,
    make_integer_parser,
    parse_flag,
    split_values,
)
from .frequencies import ORDERS, parse_frequencies, parse_stages, split_names_or_lists

parse_meaning_count = make_integer_parser(1, MAX_MEANINGS)
OUTPUT_DIMS = frozenset({"game", "agent", "form", "meaning", "stage"})  # of a single run

Meanings = Annotated[
    Ints,
    Parameter(
        "The number of meanings, which is also the number of forms (words).", parse_meaning_count
    ),
]
Noise = Annotated[
    Floats,
    Parameter(
        "How much lexicons differ initially: each is the identity matrix plus uniform random "
        "numbers from 0 to this.",
        NumberParser(0, 10**6),
    ),
]


@dataclass(frozen=True, kw_only=True)
class LexiconGame(CommonOptions):
    meanings: Meanings = 30
    noise: Noise = 4
    agents: Annotated[
        Ints,
        Parameter("The number of agents in the population.", make_integer_parser(2, MAX_AGENTS)),
    ] = 10
    eta: Annotated[
        Floats,
        Parameter(
            "The factor by which a hearer multiplies the associations that compete with the one "
            "it heard (lateral inhibition).",
            NumberParser(1e-6, 1, excludes_high=True),
        ),
    ] = 0.9
    target: Annotated[
        Floats,
        Parameter(
            "A run has converged once communicability is above this.",
            NumberParser(0, 1, excludes_high=True),
        ),
    ] = 0.9
    max_games: Annotated[
        Ints,
        Parameter(
            "The budget: the maximum number of games in a run.", make_integer_parser(1, 10**12)
        ),
    ] = 100_000
    communicability: Annotated[
        Names,
        Parameter(
            "How communicability is measured: success (the share of meanings that hearers "
            "understand) or agreement (the share for which two agents say the same form).",
            make_choice_parser("success", "agreement"),
            split=split_values,
        ),
    ] = "success"
    network: Annotated[Any, NETWORK_PARAMETER] = "complete"
    network_columns: NetworkColumns = None
    network_header: NetworkHeader = None
    largest_component: LargestComponent = False
    unweighted: Unweighted = False
    frequencies: Annotated[
        Any,
        Parameter(
            "How often each meaning is drawn: uniform, zipf:S (weights rank ** -S), or a weight "
            "for each meaning.",
            parse_frequencies,
            split=split_names_or_lists,
        ),
    ] = "uniform"
    staged: Annotated[
        bool,
        Option(
            "Run both unstaged and staged learning.",
            parse_flag,
            is_multivalued=True,
            alias_of="learning",
        ),
    ] = False
    learning: Annotated[
        Names,
        Parameter(
            "unstaged (all meanings at once) or staged (meanings are added gradually).",
            make_choice_parser("unstaged", "staged"),
            split=split_values,
        ),
    ] = "unstaged"
    start: Annotated[
        Ints, Parameter("The number of meanings in the first stage.", parse_meaning_count)
    ] = 10
    step: Annotated[
        Ints, Parameter("The number of meanings that each stage adds.", parse_meaning_count)
    ] = 1
    stages: Annotated[
        Any,
        Parameter(
            "The number of meanings in each stage, as in 5,10,20, after which a last stage has "
            "all of them; or steps, to use the options start and step.",
            parse_stages,
            split=split_names_or_lists,
        ),
    ] = "steps"
    order: Annotated[
        Names,
        Parameter(
            "Which meanings become active first: frequent-first, rare-first or random.",
            make_choice_parser(*ORDERS),
            split=split_values,
        ),
    ] = "frequent-first"
    theta: Annotated[
        Floats, Parameter("The communicability that ends a stage.", NumberParser(0, 1))
    ] = 0.9
    inhibit: Annotated[
        Names,
        Parameter(
            "Which entries of a row and column are inhibited in staged learning: whole (all) or "
            "visible (only the active ones).",
            make_choice_parser("whole", "visible"),
            split=split_values,
        ),
    ] = "whole"


@dataclass(frozen=True, kw_only=True)
class Trace(LexiconGame):
    """Record the lexicon game over time.

    The result has communicability, diversity and the number of active meanings.
    """


@dataclass(frozen=True, kw_only=True)
class Frontier(LexiconGame):
    """Sweep the lexicon game, and find its frontier.

    Agents talk in pairs until they share a form (word) for each meaning. The frontier is the
    largest number of meanings at which at least half the runs converge.
    """

    meanings: Meanings = "2:30"
    noise: Noise = "1:6:0.25"
    min_meanings: Annotated[
        int | None,
        Option(
            "The smallest number of meanings.",
            parse_meaning_count,
            is_multivalued=True,
            alias_of="meanings",
        ),
    ] = None
    max_meanings: Annotated[
        int | None,
        Option(
            "The largest number of meanings.",
            parse_meaning_count,
            is_multivalued=True,
            alias_of="meanings",
        ),
    ] = None
