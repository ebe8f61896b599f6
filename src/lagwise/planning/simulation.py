"""Sample paths as a table."""

import numpy as np

from lagwise.data.arguments import validate_optional_integer
from lagwise.exceptions import Argument, LimitError
from lagwise.models.state import FittedState, ForecastRequest, ForecastResult

MAX_PATH_VALUES = 250_000_000


def validate_path_arguments(n_paths: int, seed: int) -> tuple[int, int]:
    """Return `n_paths` and `seed` as integers."""
    return validate_optional_integer(n_paths, "n_paths"), validate_optional_integer(seed, "seed", 0, 0)


def simulate_paths(state: FittedState, request: ForecastRequest, n_paths: int, seed: int) -> ForecastResult:
    """See `Forecaster.simulate`."""
    local = state.get_local_state()
    index = local.resolve_index(request)
    n_paths, seed = validate_path_arguments(n_paths, seed)
    if (row_count := int(index.row_mask.sum())) * n_paths > MAX_PATH_VALUES:
        raise LimitError(
            t"{Argument('n_paths', n_paths)} with {row_count:,} forecast rows exceeds the limit of "
            t"{MAX_PATH_VALUES:,} values. Reduce {Argument('n_paths')} or forecast totals."
        )
    _, sampler = local.make_path_sampler(index, n_paths, seed)
    chunks = sampler.sample_chunks(np.flatnonzero(index.row_mask.any(1)))
    return local.make_result(index, index.to_path_frame(local.horizon_spec.key_schema, chunks, n_paths))
