from .api.analysis import plot as plot
from .api.analysis import plot_phase as plot_phase
from .api.analysis import plot_sweep as plot_sweep
from .api.analysis import summary as summary
from .api.decorator import simulation as simulation
from .api.experiment import run as run
from .api.fitting import fit_learner as fit_learner
from .api.graphs import network as network
from .api.results import export as export
from .api.results import merge as merge
from .api.results import replay as replay
from .api.results import save as save
from .api.scoring import score as score
from .api.sensitivity import estimate_sensitivity as estimate_sensitivity
from .api.sensitivity import plot_sensitivity as plot_sensitivity
from .api.simulations import evolve as evolve
from .api.simulations import frontier as frontier
from .api.simulations import resume as resume
from .api.simulations import trace as trace
from .api.statistics import compare_conditions as compare_conditions
from .api.statistics import estimate_power as estimate_power
from .api.statistics import find_threshold as find_threshold
from .api.statistics import get_measure as get_measure
from .errors import InputError as InputError
from .errors import ModelError as ModelError
from .jobs.specification import Bounds as Bounds
from .models.context.analysis import equilibrium as equilibrium
from .models.context.analysis import transitions as transitions
from .models.context.chain_plot import plot_chain as plot_chain
from .models.context.inspection import languages as languages
from .models.context.inspection import pragmatics as pragmatics
from .models.context.plots import plot_beliefs as plot_beliefs
from .models.context.plots import plot_equilibrium as plot_equilibrium
from .models.context.plots import plot_shares as plot_shares
from .models.context.regression import regression as regression
from .models.context.score_plots import plot_scores as plot_scores
from .models.context.score_plots import plot_tradeoff as plot_tradeoff
from .models.context.stationary_shares import (
    estimate_stationary_shares as estimate_stationary_shares,
)
from .models.context.structure import equilibrium_structure as equilibrium_structure
from .models.context.structure_plots import plot_structure as plot_structure
from .models.lexicon.analysis import convergence as convergence
from .models.lexicon.analysis import staging_gain as staging_gain
from .models.lexicon.analysis import tractability as tractability
from .models.lexicon.plots import plot_diversity as plot_diversity
from .models.lexicon.plots import plot_frontier as plot_frontier
from .models.lexicon.plots import plot_trace as plot_trace
from .primitives.networks import Network as Network
from .primitives.worlds import World as World
from .reproduction.report import reproduce as reproduce
from .storage.loading import load as load

__version__: str
