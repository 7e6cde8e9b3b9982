"""Figures at the size of a journal's column."""

from itertools import combinations
from typing import NamedTuple

import numpy as np
import pytest
from matplotlib.backends.backend_pdf import PdfPages
from matplotlib.figure import Figure
from matplotlib.legend import Legend
from PIL import Image

import fastevo

pytestmark = pytest.mark.filterwarnings("error")


class Outcome(NamedTuple):
    fixed: bool
    total: float
    path: np.ndarray


@fastevo.simulation(path="step")
def walk(rng, bias: float = 0.0, scale: float = 1.0) -> Outcome:
    path = rng.normal(bias, scale, 20).cumsum()
    return Outcome(bool(path[-1] > 0), float(path[-1]), path)


@pytest.fixture(scope="module")
def results():
    options = {"runs": 8, "seed": 1}
    chains = fastevo.evolve(generations=40, **options)
    return {
        "grid": fastevo.frontier(meanings="2:20", noise="1:6", staged=True, **options),
        "sweep": fastevo.frontier(
            meanings=12, noise=[2, 4, 6], eta=[0.8, 0.9], agents=[4, 8, 12], staged=True, **options
        ),
        "trace": fastevo.trace(meanings=12, max_games=3000, staged=True, **options),
        "chains": chains,
        "rational": fastevo.evolve(condition="A,C,D", rationality="1:4", generations=40, **options),
        "replay": fastevo.replay(chains, 0, condition="D"),
        "user": walk(bias=[-0.2, 0, 0.2], scale=[1, 2], threads=1, **options),
    }


FIGURES = [
    *(
        ("plot", name)
        for name in ("grid", "sweep", "trace", "chains", "rational", "replay", "user")
    ),
    *(("plot_sweep", name) for name in ("sweep", "chains", "rational")),
    *(("plot_phase", name) for name in ("grid", "sweep", "rational")),
    *((f"plot_{kind}", "chains") for kind in ("shares", "beliefs", "equilibrium", "structure")),
    ("plot_diversity", "grid"),
    ("plot_chain", "replay"),
    ("plot_tradeoff", "replay"),
]


def list_text_boxes(figure):
    """Return the extent of each legend and of each other text that is drawn."""
    figure.draw_without_rendering()
    texts = [text for part in (figure, *figure.subfigs) for text in part.texts]
    for ax in figure.axes:
        texts += [ax.title, ax.xaxis.label, ax.yaxis.label, *ax.texts]
        for axis in (ax.xaxis, ax.yaxis):
            low, high = sorted(axis.get_view_interval())
            ticks = [tick for tick in axis.get_major_ticks() if low <= tick.get_loc() <= high]
            texts += [label for tick in ticks for label in (tick.label1, tick.label2)]
    texts = [text for text in texts if text.get_visible() and text.get_text()]
    assert min(text.get_fontsize() for text in texts) > 5.8
    return [(artist, artist.get_window_extent()) for artist in (*texts, *figure.findobj(Legend))]


@pytest.mark.slow
@pytest.mark.parametrize(("function", "name"), FIGURES)
def test_no_text_overlaps_or_is_clipped_in_one_column(function, name, results):
    figure = getattr(fastevo, function)(results[name], size=3.3)
    boxes = list_text_boxes(figure)
    assert figure.get_figwidth() == 3.3 and figure.get_figheight() < 11
    page = figure.bbox.padded(0.5)
    assert [a for a, box in boxes if page.count_contains(box.corners()) < 4] == []
    pairs = combinations(boxes, 2)
    assert [(a, b) for (a, first), (b, second) in pairs if first.overlaps(second)] == []


@pytest.mark.slow
def test_command_takes_a_size_and_embeds_no_type_3_font(invoke_cli, working_directory):
    fastevo.frontier(meanings=5, noise=[2, 3], runs=5, seed=1, out="a.h5")
    invoke_cli("plot a.h5 --measure effort --size 3.3,2.5 --out a.png")
    with Image.open("a.png") as image:
        assert image.size == (561, 425)
    invoke_cli("plot a.h5 --size 3.3 --out a.pdf")
    content = (working_directory / "a.pdf").read_bytes()
    assert b"/Type3" not in content and b"/CIDFontType2" in content
    assert "--size is 3.3cm, but" in invoke_cli("plot a.h5 --size 3.3cm", 2).stderr


def test_a_multipage_pdf_keeps_the_font_type_that_it_will_embed(working_directory):
    figure = fastevo.plot(fastevo.frontier(meanings=5, noise=[2, 3], runs=5, seed=1))
    with PdfPages("a.pdf") as pages:
        pages.savefig(figure)
    assert b"/CIDFontType2" not in (working_directory / "a.pdf").read_bytes()


@pytest.mark.parametrize("size", [0, -3, (3, 2, 1), "wide", np.nan, (3, 400), []])
def test_invalid_size_is_named(size):
    result = fastevo.frontier(meanings=5, noise=[2, 3], runs=2, seed=1)
    with pytest.raises(fastevo.InputError, match=r"`size` is .* inches"):
        fastevo.plot(result, size=size)


def test_size_does_not_apply_to_a_given_ax():
    result = fastevo.frontier(meanings=5, noise=[2, 3], runs=2, seed=1)
    with pytest.raises(fastevo.InputError, match="`ax` belongs to a figure"):
        fastevo.plot_sweep(result, ax=Figure().subplots(), size=3.3)
