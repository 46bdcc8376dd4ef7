"""An ε query, or a calibration, in Google's dp_accounting and in Opake. Imports are not timed."""

from functools import reduce
from operator import or_
from typing import Any

from measure import Measurement, Workload, main, measure


def with_dp_accounting(workload: Workload) -> Measurement:
    import dp_accounting as dp

    def accountant() -> dp.PrivacyAccountant:
        return dp.pld.PLDAccountant(value_discretization_interval=workload["discretization"])

    def run(phase: Workload) -> dp.DpEvent:
        sigma, rate = phase["noiseMultiplier"], phase["sampleRate"]
        step: dp.DpEvent = dp.GaussianDpEvent(sigma)
        if "truncatedBatchSize" in phase:
            step = dp.TruncatedSubsampledGaussianDpEvent(
                phase["datasetSize"], rate, phase["truncatedBatchSize"], sigma
            )
        elif rate < 1:
            step = dp.PoissonSampledDpEvent(rate, step)
        return dp.SelfComposedDpEvent(step, phase["steps"])

    def query() -> float:
        event = dp.ComposedDpEvent([run(phase) for phase in workload["phases"]])
        return float(accountant().compose(event).get_epsilon(workload["delta"]))

    def calibration() -> float:
        return dp.calibrate_dp_mechanism(
            accountant,
            lambda sigma: run({**workload, "noiseMultiplier": sigma}),
            workload["epsilon"],
            workload["delta"],
            dp.ExplicitBracketInterval(workload["min"], workload["max"]),
            tol=workload["tolerance"],
        )

    return measure(query if "phases" in workload else calibration)


def with_opake(workload: Workload) -> Measurement:
    import opake.accounting as accounting
    import opake.dpsgd.accounting as dpsgd

    accounting.set_discretization(discretization=workload["discretization"])
    accounting.identity().epsilon_at(0.5)

    def run(phase: Workload) -> Any:
        step = dpsgd.gaussian(phase["noiseMultiplier"])
        if phase["sampleRate"] < 1:
            step = dpsgd.poisson(
                step,
                phase["sampleRate"],
                truncated_batch_size=phase.get("truncatedBatchSize"),
                dataset_size=phase.get("datasetSize"),
            )
        return step * phase["steps"]

    def query() -> float:
        return reduce(or_, map(run, workload["phases"])).epsilon_at(workload["delta"])

    def calibration() -> float:
        return accounting.calibrate(
            accounting.epsilon_budget(workload["epsilon"], workload["delta"]),
            lambda sigma: run({**workload, "noiseMultiplier": sigma}),
            workload["min"],
            workload["max"],
            tolerance=workload["tolerance"],
        ).param

    return measure(query if "phases" in workload else calibration)


main({"dp_accounting": with_dp_accounting, "opake": with_opake})
