"""The properties of a saved model that commands need in order to read files for it."""

from dataclasses import asdict, dataclass, replace

from lagwise.data.schema import InputSchema
from lagwise.io import ForecastInputs
from lagwise.io.options import FileOptions
lazy from lagwise.forecaster import Forecaster, get_config, get_fitted_state, make_fitted_forecaster


@dataclass(frozen=True)
class ModelMetadata:
    """The column roles of a fitted model, and the end of its history.

    Attributes:
        input_schema: The schema of the history. Its `id_col` is a tuple of the id columns, even if they were implicit.
        reserved_columns: The past, static and limit columns.
        last_timestamp: The latest forecast origin, formatted for display.
    """

    input_schema: InputSchema
    reserved_columns: list[str]
    last_timestamp: str


def make_model_inputs(model: Forecaster) -> ForecastInputs:
    """Return the history that the fitted polars `model` retains, with its column roles and file options."""
    return ForecastInputs(
        history=model.history(),
        schema=get_model_metadata(model).input_schema,
        known=model.known,
        file_options=FileOptions.from_dict(get_fitted_state(model).get_local_state().file_options),
    )


def attach_file_options(model: Forecaster, file_options: FileOptions) -> Forecaster:
    """Return a copy of the fitted `model` that stores `file_options` when it is saved."""
    state = replace(get_fitted_state(model).get_local_state(), file_options=asdict(file_options))
    return make_fitted_forecaster(get_config(model), state)


def get_model_metadata(model: Forecaster) -> ModelMetadata:
    """Return the metadata of the fitted `model`."""
    state = get_fitted_state(model).get_local_state()
    panel = state.panel
    return ModelMetadata(
        input_schema=replace(state.schema, id_col=tuple(panel.key_schema.id_cols)),
        reserved_columns=[name for name in get_config(model).roles.columns if name not in model.known],
        last_timestamp=panel.time_grid.format_timestamp(panel.origin_timestamps.max()),
    )
