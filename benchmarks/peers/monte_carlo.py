"""An ε query by Monte Carlo in Opake. Imports and the strategy's optimisation are not timed."""

import os

from measure import Measurement, Workload, main, measure


def with_opake(workload: Workload) -> Measurement:
    # One query gains nothing from keeping its draws, so spare Opake the cost of storing them.
    os.environ["OPAKE_BNB_TRANSCRIPT_CACHE_MAX_BYTES"] = "0"
    os.environ["OPAKE_B_MIN_SEP_TRANSCRIPT_CACHE_MAX_BYTES"] = "0"
    import opake.dpftrl.accounting as dpftrl
    from opake.accounting import set_discretization
    from opake.dpftrl.noise import band_mf_strategy, lambda_cgd_strategy

    set_discretization(
        mc_resolution=workload["mcResolution"],
        mc_failure_probability=workload["mcFailureProbability"],
    )
    sigma, steps = float(workload["noiseMultiplier"]), workload["steps"]
    if workload["name"] == "balls-in-bins":
        noise = dpftrl.mf_gaussian(sigma, lambda_cgd_strategy(lambda_=workload["lambda"]))
        run = dpftrl.balls_in_bins(noise, num_bins=workload["bins"], n_steps=steps)
    else:
        strategy = band_mf_strategy(bands=workload["bands"])
        noise = dpftrl.mf_gaussian(sigma, strategy)
        run = dpftrl.b_min_sep(noise, n_steps=steps, p0=workload["participationRate"])
        strategy.coefficients(
            n_steps=steps, min_sep=run.min_sep, max_participations=run.max_participations
        )
    return measure(lambda: run.epsilon_at(workload["delta"]))


main({"opake": with_opake})
