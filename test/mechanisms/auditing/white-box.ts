// An audit of the library itself. Canary i's gradient is a long vector along coordinate i, and the
// attacker reads every noised gradient that comes out of a plan's own sampler, clipper and noise.
import * as tf from '@tensorflow/tfjs';
import { type Estimate, canaryScores, coinFlip, oneRun } from '../../../lib/auditing';
import '../../../lib/tfjs/backends';
import { clippedGrad } from '../../../lib/mechanisms/clipping';
import { key } from '../../../lib/base/random';
import { type Privacy, plan } from '../../../lib/training';

export type Fault = 'no clipping' | 'a quarter of the noise' | 'reused noise';

export interface Experiment {
  canaries: number;
  stepsPerEpoch: number;
  steps: number;
  privacy: Privacy;
}

const CLIP_NORM = 0.5;
const GRADIENT_NORM = 30 * CLIP_NORM;

/** Runs the mechanism, and returns what it released at each step with the accountant's claim. */
export function release({ canaries, stepsPerEpoch, steps, privacy }: Experiment, fault?: Fault) {
  const flip = coinFlip({ datasetSize: canaries, canaries, key: key(1) });
  const run = plan({
    datasetSize: flip.expectedTrainSize,
    batchSize: flip.expectedTrainSize / stepsPerEpoch,
    records: canaries,
    steps,
    privacy: { ...privacy, clipNorm: CLIP_NORM },
    key: key(2),
  });
  const weights = tf.variable(tf.zeros([canaries, 1]));
  const { name } = weights;
  const loss = (index: tf.Tensor): tf.Scalar => tf.gather(weights, index).sum().mul(GRADIENT_NORM);
  const clip = run.clippedGrad(loss, { variables: [weights] });
  const noClip = clippedGrad(loss, {
    variables: [weights],
    clipNorm: 1e6,
    normalizeBy: run.expectedBatchSize,
  });
  const isIn = new Set(flip.inIndices);
  const start = run.noise.state();

  const releases = Array.from(run.sampler, (sampled) =>
    tf.tidy(() => {
      const batch = tf.tensor1d(
        sampled.filter((index) => isIn.has(index)),
        'int32',
      );
      const bounded = clip(batch);
      const clipped =
        fault === 'no clipping' ? { ...bounded, grads: noClip(batch).grads } : bounded;
      if (fault === 'reused noise') run.noise.restore(start);
      const [sum, noised] = [clipped.grads[name], run.noise.add(clipped).grads[name]];
      const output = fault === 'a quarter of the noise' ? sum.add(noised.sub(sum).div(4)) : noised;
      return Float32Array.from(output.dataSync());
    }),
  );
  for (const held of [clip, noClip, run.noise, weights]) held.dispose();
  return { flip, releases, epsilon: run.epsilon };
}

/** CᵀC·1 for the Toeplitz C with this first column: the filter matched to a steady signal. */
function matchedFilter(column: ArrayLike<number>, steps: number): number[] {
  let sum = 0;
  const signal = Array.from({ length: steps }, (_, t) => (sum += column[t] ?? 0));
  return signal.map((_, s) =>
    signal.slice(s).reduce((total, value, lag) => total + value * (column[lag] ?? 0), 0),
  );
}

/**
 * Two attacks, which share the significance: a filtered sum over the steps, and the range over the
 * steps, in which any noise that they have in common cancels.
 */
export function attack(
  { steps, stepsPerEpoch, privacy: { strategy } }: Experiment,
  { flip, releases }: ReturnType<typeof release>,
): Estimate[] {
  const pattern = { steps, minSep: stepsPerEpoch, maxParticipations: steps / stepsPerEpoch };
  const filter = matchedFilter(
    typeof strategy === 'object' ? strategy.coefficients(pattern) : [1],
    steps,
  );
  const scores = [
    (seen: number[]) => seen.reduce((sum, value, t) => sum + value * filter[t], 0),
    (seen: number[]) => Math.max(...seen) - Math.min(...seen),
  ];
  return scores.map((score) => {
    const values = Array.from(flip.canaryIndices, (i) => score(releases.map((step) => step[i])));
    return oneRun(canaryScores(values, flip.canaryIndices), flip, {
      significance: 0.05 / scores.length,
    });
  });
}
