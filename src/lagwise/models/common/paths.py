"""Sample paths: each step keeps its forecast distribution, and a Gaussian copula joins the steps and the series."""

from collections.abc import Iterator
from dataclasses import dataclass
from statistics import NormalDist

import numpy as np

from lagwise.models.common.dependence import ErrorDependence
from lagwise.numerics.arrays import Array
from lagwise.numerics.hashing import mix_keys
from lagwise.numerics.threads import stream_in_threads

PATH_SCORES = np.linspace(-4, 4, 33)  # Each distribution is tabulated at these normal scores.
PATH_PROBABILITIES = np.array([NormalDist().cdf(score) for score in PATH_SCORES])
MAX_PATH_STEPS = 4000
CHUNK_VALUE_COUNT = 500_000


@dataclass(frozen=True, kw_only=True)
class PathSampler:
    """Draws the paths of any series from that series' own seed, so that grouping changes no path."""

    quantiles: list[Array]  # [series, steps] at each of `PATH_SCORES`
    persistent_fractions: Array  # [series, steps]: of the variance, such as that from whether a change lasts.
    id_hashes: Array
    dependence: ErrorDependence
    path_count: int
    seed: int

    def sample_chunks(self, series: Array) -> Iterator[tuple[Array, Array]]:
        """Yield consecutive chunks of `series`, each with its paths [series, steps, paths]."""
        step_count = self.quantiles[0].shape[1]
        shape = (step_count, self.path_count)
        common_factor, specific_factor = self.dependence.compute_factors(step_count)
        # Normal scores are converted to positions in the quantile table.
        positions_per_score = np.float32(1 / (PATH_SCORES[1] - PATH_SCORES[0]))
        specific_factor *= positions_per_score
        common = common_factor @ np.random.default_rng(self.seed).standard_normal(shape, np.float32)
        common = (common - np.float32(PATH_SCORES[0])) * positions_per_score

        def sample_chunk(chunk: Array) -> tuple[Array, Array]:
            position = specific_factor @ _draw_normals(self.id_hashes[chunk], self.seed, shape)
            position += common
            if len(rows := np.flatnonzero(self.persistent_fractions[chunk].any(1))):
                fractions = self.persistent_fractions[chunk[rows], :, None]
                center = -PATH_SCORES[0] * positions_per_score
                draws = _draw_normals(self.id_hashes[chunk[rows]], self.seed + 1, (1, self.path_count))
                position[rows] = center + np.sqrt(1 - fractions) * (position[rows] - center)
                position[rows] += np.sqrt(fractions) * positions_per_score * draws
            return chunk, _interpolate_table(np.stack([values[chunk] for values in self.quantiles], -1), position)

        chunk_count = min(len(series) * step_count * self.path_count // CHUNK_VALUE_COUNT + 1, len(series))
        return stream_in_threads(sample_chunk, np.array_split(series, chunk_count))


def _interpolate_table(table: Array, position: Array) -> Array:
    """Return `table` [series, steps, scores] at `position` [series, steps, paths], which is overwritten."""
    series_count, step_count, score_count = table.shape
    np.clip(position, 0, score_count - 1.001, out=position)
    cell = position.astype(np.int32)
    position -= cell
    cell += (score_count * np.arange(series_count * step_count, dtype=np.int32)).reshape(series_count, step_count, 1)
    paths: Array = np.diff(table.ravel()).take(cell)
    paths *= position
    paths += table.take(cell)
    is_integer = (table == table.round()).all((1, 2))
    paths[is_integer] = paths[is_integer].round()
    return paths


def _draw_normals(keys: Array, seed: int, shape: tuple[int, int]) -> Array:
    """Return [keys, *shape] draws that depend only on the key and `seed`. Reseeding one generator is fastest."""
    normals = np.empty((len(keys), *shape), np.float32)
    bit_generator = np.random.SFC64(seed)
    generator = np.random.Generator(bit_generator)
    state = bit_generator.state
    for row, key_state in zip(normals, mix_keys(keys[:, None], state["state"]["state"], np.arange(4)), strict=True):
        state["state"]["state"] = key_state
        bit_generator.state = state
        generator.standard_normal(out=row, dtype=np.float32)
    return normals
