"""Strategy optimisation in jax_privacy, timed after one untimed call that warms JAX's caches."""

from measure import Measurement, Workload, main, measure


def with_jax_privacy(workload: Workload) -> Measurement:
    import jax
    import numpy as np
    from jax_privacy.matrix_factorization import buffered_toeplitz, toeplitz
    from scipy.signal import lfilter

    jax.config.update("jax_enable_x64", True)
    steps, bands = workload["steps"], workload.get("bands")
    min_sep, participations = workload["minSep"], workload["maxParticipations"]
    found = []

    def optimise() -> None:
        if bands:
            result = toeplitz.optimize_banded_toeplitz(steps, bands)
        else:
            result = buffered_toeplitz.optimize(
                n=steps, min_sep=min_sep, max_participations=participations, max_buffers=10
            )
        found.append(jax.block_until_ready(result))

    measurement = measure(optimise, warmups=1)
    column = np.asarray(found[-1] if bands else found[-1].toeplitz_coefs(steps))
    pattern = np.zeros(steps)
    pattern[: min_sep * participations : min_sep] = 1
    weights = 1 - np.arange(steps) / steps if bands else 1
    error = np.sum(weights * lfilter([1], column, np.ones(steps)) ** 2)
    return {**measurement, "value": float(error * np.sum(lfilter(column, [1], pattern) ** 2))}


main({"jax_privacy": with_jax_privacy})
