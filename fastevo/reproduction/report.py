"""Run the papers' or the catalog's experiments, and write the report."""

import base64
import csv
import math
import secrets
from collections.abc import Callable
from importlib.resources import files
from pathlib import Path
from typing import Any

import jinja2
import xarray as xr
from matplotlib.figure import Figure

from ..api import simulations as api
from ..api.analysis import plot
from ..errors import InputError
from ..models.context.plots import plot_evolve
from ..models.lexicon.plots import plot_diversity, plot_frontier
from ..options.declarations import CommonOptions, File, Option, get_option_specs, validate_options
from ..options.parsers import make_choice_parser
from ..plotting.output import save_figure
from ..storage.atomic import require_writable, write_atomically
from . import context_claims, lexicon_claims
from .claim import CONTEXT_TERMS, LEXICON_TERMS, Claim, group_claims

MEASURES = ["success", "agreement"]
MAX_RUNS = 10_000

RunJob = Callable[..., xr.Dataset]  # It takes a file stem, a simulation and its parameters.
Figures = dict[str, tuple[str, Figure]]  # Each file stem maps to a caption and a figure.


def _reproduce_lexicon_paper(run_job: RunJob) -> tuple[list[Claim], Figures]:
    whole = run_job("2008-whole", api.frontier, staged=True, communicability=MEASURES)
    visible = run_job(
        "2008-visible", api.frontier, learning="staged", inhibit="visible", communicability=MEASURES
    )
    diversity = run_job("2008-diversity", api.frontier, meanings=30, noise="0:6:0.25", max_games=1)
    figures: Figures = {
        f"2008-figures-2-4-{measure}": (
            f"Figures 2 (unstaged) and 4 (staged, whole), with communicability as {measure}.",
            plot_frontier(whole.sel(communicability=measure)),
        )
        for measure in MEASURES
    }
    figures["2008-figure-4-visible"] = (
        "Figure 4, with inhibition of only the visible entries.",
        plot_frontier(visible),
    )
    figures["2008-diversity"] = (
        "Diversity against noise, which the paper describes but does not show.",
        plot_diversity(diversity),
    )
    return list(lexicon_claims.evaluate_claims(whole, visible, diversity)), figures


def _reproduce_context_paper(run_job: RunJob) -> tuple[list[Claim], Figures]:
    result = run_job("2022", api.evolve, rationality=[1, 1.4])
    figures: Figures = {
        f"2022-figures-3-4-rationality-{rationality:g}": (
            "Figures 3 (A to D) and 4 (E to G, shares after burn-in, beliefs), at rationality "
            f"{rationality:g}.",
            plot_evolve(result.sel(rationality=rationality)),
        )
        for rationality in result.rationality.values
    }
    return list(context_claims.evaluate_claims(result)), figures


def _reproduce_catalog(run_job: RunJob) -> tuple[list[Claim], Figures]:
    from .catalog_claims import VERIFICATIONS  # It imports the templates.

    claims: list[Claim] = []
    figures: Figures = {}
    for name, (simulation, parameters, evaluate, runs_divisor) in VERIFICATIONS.items():
        result = run_job(name, simulation, runs_divisor, **parameters)
        claims += evaluate(result)
        figures[name] = f"{name} ({result.attrs['citation']}).", plot(result)
    return claims, figures


PAPERS = {
    "2008": _reproduce_lexicon_paper,
    "2022": _reproduce_context_paper,
    "catalog": _reproduce_catalog,
}
DEFAULT_PAPERS = ["2008", "2022"]


def reproduce(
    out: File, *, paper: int | str | None = None, overwrite: bool = False, **options: Any
) -> list[Claim]:
    """Run both papers' experiments, and give a verdict on each of their claims.

    The results, the figures, claims.csv and report.html are written to the directory `out`.

    Parameters
    ----------
    out : str or path
        The output directory, which is created.
    paper : {2008, 2022, "catalog"}, optional
        The year of the one paper to reproduce. By default, both are reproduced. "catalog" instead
        verifies the templates against their expected values; the slow ones get a fifth of `runs`.
    overwrite : bool
        Whether to replace the files in an existing `out`.
    **options
        `runs` (at most 10,000), `seed`, `threads`, `client`, `scheduler` and `quiet`, as for any
        simulation.

    Returns
    -------
    list of named tuples
        The rows of claims.csv, one for each claim and variant. The fields are `paper`, `claim`,
        `published`, `rule`, `variant`, `ours` and `verdict`.

    Examples
    --------
    >>> import fastevo
    >>> claims = fastevo.reproduce("report", paper=2008, runs=2, seed=1, quiet=True)
    >>> claims[0].claim, claims[0].variant
    ('Effort rises with the number of meanings', 'success')
    """
    output_directory = Path(out)
    years = (
        DEFAULT_PAPERS
        if paper is None
        else [Option("", make_choice_parser(*PAPERS)).validate("paper", str(paper))]
    )
    options = {"runs": CommonOptions.runs, "seed": secrets.randbelow(2**53)} | validate_options(
        get_option_specs(CommonOptions), options
    )
    if options.get("shard"):
        raise InputError("`shard` does not apply to reproduce, whose claims need every run")
    if options["runs"] > MAX_RUNS:
        raise InputError(
            f"`runs` is {options['runs']:,}, but the claims are tested on at most {MAX_RUNS:,}"
        )
    require_writable(output_directory, overwrite, is_directory=True)
    output_directory.mkdir(exist_ok=True)
    report_path = output_directory / "report.html"
    report_path.unlink(missing_ok=True)  # An interruption must not leave a stale report.

    def run_job(
        name: str, simulation: RunJob, runs_divisor: int = 1, **parameters: Any
    ) -> xr.Dataset:
        job_options = options | {"runs": math.ceil(options["runs"] / runs_divisor)}
        return simulation(
            out=output_directory / f"{name}.h5", overwrite=overwrite, **parameters, **job_options
        )

    claims: list[Claim] = []
    sections = {}
    for year in years:
        paper_claims, figures = PAPERS[year](run_job)
        images = []
        for name, (caption, figure) in figures.items():
            image_path = output_directory / f"{name}.png"
            save_figure(figure, image_path)
            images.append((caption, base64.b64encode(image_path.read_bytes()).decode()))
        sections[year] = group_claims(paper_claims), images
        claims += paper_claims

    with (
        write_atomically(output_directory / "claims.csv") as temporary_path,
        temporary_path.open("w", encoding="utf-8", newline="") as file,
    ):
        csv.writer(file).writerows([Claim._fields, *claims])
    template = jinja2.Template(
        (files(__package__) / "report.html").read_text("utf-8"), autoescape=True
    )
    with write_atomically(report_path) as temporary_path:
        html = template.render(
            sections=sections,
            runs=options["runs"],
            seed=options["seed"],
            lexicon_terms=LEXICON_TERMS,
            context_terms=CONTEXT_TERMS,
        )
        temporary_path.write_text(html, "utf-8")
    return claims
