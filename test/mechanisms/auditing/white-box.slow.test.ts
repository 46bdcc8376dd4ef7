import { normalCdf } from '../../../lib/base/numerics/distributions';
import {
  bandMfStrategy,
  bisrStrategy,
  bltStrategy,
  bsrStrategy,
  identityStrategy,
  lambdaCgdStrategy,
} from '../../../lib/privacy/strategies';
import type { Privacy } from '../../../lib/training';
import { gaussianAudit } from './simulated';
import { type Fault, attack, release } from './white-box';

const DELTA = 1e-5;

/** Every strategy and every sampler is among them. */
const MECHANISMS: Record<string, Partial<Privacy>> = {
  'DP-SGD': {},
  'DP-SGD, k out of t': { sampling: 'kOutOfT' },
  'DP-SGD, automatic clipping': { clipping: 'auto' },
  identity: { strategy: identityStrategy(), sampling: 'ballsInBins' },
  BandMF: { strategy: bandMfStrategy({ bands: 2 }), sampling: 'cyclicPoisson' },
  BSR: { strategy: bsrStrategy({ bandwidth: 2 }), sampling: 'bMinSep' },
  BLT: { strategy: bltStrategy({ maxBuffers: 2 }), sampling: 'sequential' },
  'λ-CGD': { strategy: lambdaCgdStrategy({ lambda: 0.7 }), sampling: 'ballsInBins' },
  BISR: { strategy: bisrStrategy({ bandwidth: 3 }), sampling: 'sequential' },
};

describe.each(Object.entries(MECHANISMS))('a white-box audit of %s', (_, mechanism) => {
  const privacy = { epsilon: 1, delta: DELTA, ...mechanism };
  const experiment = { canaries: 10_000, stepsPerEpoch: 4, steps: 16, privacy };

  function audit(fault?: Fault) {
    const released = release(experiment, fault);
    const bounds = attack(experiment, released).map((found) => found.epsDelta().epsilonAt(DELTA));
    return { audited: Math.max(...bounds), claimed: released.epsilon };
  }

  test("sees the canaries, and stays below the accountant's ε", () => {
    const { audited, claimed } = audit();
    expect(audited).toBeGreaterThan(0);
    expect(audited).toBeLessThan(claimed);
  });

  test.each<Fault>(['no clipping', 'a quarter of the noise', 'reused noise'])(
    'exceeds it with %s',
    (fault) => {
      const { audited, claimed } = audit(fault);
      expect(audited).toBeGreaterThan(claimed);
    },
  );
});

test('a full-batch Gaussian step with σ = 1 is audited to at least 85% of its μ', () => {
  const privacy = { noiseMultiplier: 1, delta: DELTA };
  const experiment = { canaries: 10_000, stepsPerEpoch: 1, steps: 1, privacy };
  const [estimate] = attack(experiment, release(experiment));
  expect(estimate.gdp().mu).toBeGreaterThanOrEqual(0.85);
  expect(estimate.gdp().mu).toBeLessThanOrEqual(1);
});

test('a million canaries give a μ just below the true one', () => {
  const estimate = gaussianAudit(1e6, 1, 1);
  expect(estimate.gdp().mu).toBeGreaterThan(0.98);
  expect(estimate.gdp().mu).toBeLessThan(1);
  expect(estimate.gdp({ assumeIndependence: false }).mu).toBeLessThan(estimate.gdp().mu);
  // With mδ = 10 the test for any mechanism is weak, yet it must see the leak. The true ε is 4.377.
  expect(estimate.epsDelta().epsilonAt(DELTA)).toBeGreaterThan(1);
  expect(estimate.epsDelta().epsilonAt(DELTA)).toBeLessThan(4.377);
  expect(estimate.attackAuc()).toBeCloseTo(normalCdf(Math.SQRT1_2), 2);
});
