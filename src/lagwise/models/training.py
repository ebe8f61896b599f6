"""From a configuration and a panel to a fitted state. This is the one function that chooses the kind of model."""

from lagwise.data.horizon import HorizonSpec
from lagwise.data.panel import Panel
from lagwise.data.schema import InputSchema
from lagwise.models.automatic.model import AutomaticModel
from lagwise.models.automatic.structure import ModelStructure
from lagwise.models.automatic.term_selection import select_structure
from lagwise.models.automatic.training import Trainer
from lagwise.models.common.covariate_statistics import compute_covariate_statistics
from lagwise.models.common.encodings import infer_encodings
from lagwise.models.config import ModelConfig
from lagwise.models.protocols import ForecastModel, Progress
from lagwise.models.state import LocalState
from lagwise.numerics.threads import limit_blas_threads
lazy from lagwise.models.custom.design_matrix import TrainingData
lazy from lagwise.models.custom.model import CustomTermModel
lazy from lagwise.models.custom.solvers import resolve_solver
lazy from lagwise.models.custom.training import prepare_terms, train_custom_model


def infer_structure(config: ModelConfig, panel: Panel, max_step: int) -> ModelStructure:
    """Return the structure of the automatic model for `panel`, for forecasts up to `max_step` periods ahead."""
    encodings = infer_encodings(compute_covariate_statistics(panel), panel.categories)
    return select_structure(panel, max_step, config.make_model_options(panel), encodings)


def fit_local_state(
    config: ModelConfig,
    schema: InputSchema,
    panel: Panel,
    horizon_spec: HorizonSpec,
    *,
    progress: Progress | None = None,
    structure: ModelStructure | None = None,
) -> LocalState:
    """Return the model of `config` fitted to `panel`. An automatic model's `structure` is inferred by default."""
    config.parsed_bounds.resolve_limits(panel)  # Rejects invalid limits before the expensive work.
    model: ForecastModel
    with limit_blas_threads():
        if config.terms is None:
            structure = structure or infer_structure(config, panel, horizon_spec.max_step)
            parameters, states = Trainer(panel, structure, progress).fit()
            model = AutomaticModel(parameters=parameters, states=states)
        else:
            solver = resolve_solver(config.solver)
            data = TrainingData(panel, prepare_terms(panel, config.terms), horizon_spec.max_step)
            step_count = max(horizon_spec.count_spanned_periods(), horizon_spec.max_step)
            shared, custom_states = train_custom_model(data, step_count, solver, progress)
            model = CustomTermModel(parameters=shared, states=custom_states)
    return LocalState(schema=schema, panel=panel, horizon_spec=horizon_spec, model=model, bounds=config.parsed_bounds)
