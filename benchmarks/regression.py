"""Time LinearModel against statsmodels and scikit-learn in one run, and measure a wide sparse fit's memory."""

import numpy as np
from scipy import sparse
from sklearn.linear_model import RidgeCV
from timing import get_peak_memory_gb, measure_seconds, print_table
lazy import statsmodels.api as sm  # Lazy, so that it does not count toward the wide fit's memory.

from lagwise.regression import LinearModel


def measure_wide_fit() -> None:
    rng = np.random.default_rng(0)
    x = sparse.random_array((5000, 200_000), density=0.001, random_state=rng, format="csr")
    y = x[:, :50] @ np.full(50, 5.0) + rng.normal(size=5000) / 10
    model = LinearModel("elastic_net", l1_ratio=0.9)
    seconds = measure_seconds(lambda: model.fit(x, y))
    selected_count = np.count_nonzero(model.coef_[:50])
    print(
        f"Wide elastic net: {seconds:.1f} s, process peak {get_peak_memory_gb():.2f} GB, "
        f"{selected_count} of 50 planted columns kept\n"
    )


def measure_tall_fits() -> None:
    rng = np.random.default_rng(0)
    x = rng.normal(size=(1_000_000, 50))
    y = x @ rng.normal(size=50) + rng.normal(size=len(x))
    design = sm.add_constant(x)  # This loads statsmodels before anything is timed.
    comparisons = {
        "With standard errors, beside statsmodels' `OLS`": (
            lambda: LinearModel().fit(x, y).stderr_,
            lambda: sm.OLS(y, design).fit().bse[1:],
        ),
        "Cross-validated ridge, beside `RidgeCV`": (
            lambda: LinearModel("ridge").fit(x, y).coef_,
            lambda: RidgeCV().fit(x, y).coef_,
        ),
    }
    rows = ([name, *map(measure_seconds, functions)] for name, functions in comparisons.items())
    print_table(["Fit", "`LinearModel`, s", "Peer, s"], rows)


measure_wide_fit()  # This runs first, because a process's peak memory never decreases.
measure_tall_fits()
