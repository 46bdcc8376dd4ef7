// Balls-in-bins sampling with correlated noise (Choquette-Choo et al. 2024, arXiv:2410.06266).
import { LRUCache } from 'lru-cache';
import { outputScales, type ResolvedStrategy, toeplitzColumn } from '../../strategies';
import { addon as accounting, composition, gridOf } from '../addon';
import { digest } from '../cache';
import type { Query } from '../kind';
import type { Settings } from '../settings';
import { perform, type Task } from '../task';
import { addon } from './addon';
import { gaussianAnswer } from './bounds';
import type { LossModel } from './sampling';
import { MAX_TILT, normalCumulant, pilot, sampledAnswer, type TiltableMechanism } from './tilting';

export interface BinModel extends LossModel {
  /** G: entry (i, j) is the inner product of what a record adds in bin i and in bin j. */
  readonly gram: Float64Array;
  readonly largestDiagonal: number;
  readonly largestOffDiagonal: number;
  readonly meanDiagonal: number;
  readonly meanEntry: number;
}

/** Raising entries of G is safe. These cover its rounding, and keep it clear of singular. */
const ENTRY_MARGIN = 1e-9;
const DIAGONAL_JITTER = 1e-9;
/** Above this correlation between bins, the bound without sampling is too loose to be worth its time. */
const WEAK_CORRELATION = 0.2;
const PILOT_SAMPLES = 2 ** 14;

const models = new LRUCache<string, BinModel>({
  maxSize: 2 ** 25,
  sizeCalculation: ({ gram }) => gram.length + 2 ** 18,
});

function buildModel(key: string, strategy: ResolvedStrategy, bins: number): BinModel {
  const gram = addon().binGram(toeplitzColumn(strategy), outputScales(strategy), bins);
  const jitter = DIAGONAL_JITTER * gram.reduce((a, b) => Math.max(a, b));
  let [largestDiagonal, largestOffDiagonal, trace, total] = [0, 0, 0, 0];
  for (let i = 0; i < gram.length; i++) {
    const onDiagonal = i % (bins + 1) === 0;
    total += gram[i] = gram[i] * (1 + ENTRY_MARGIN) + (onDiagonal ? jitter : 0);
    if (onDiagonal) {
      trace += gram[i];
      largestDiagonal = Math.max(largestDiagonal, gram[i]);
    } else {
      largestOffDiagonal = Math.max(largestOffDiagonal, gram[i]);
    }
  }
  const factor = addon().cholesky(gram, bins);
  return {
    key,
    dimension: bins,
    cost: bins + bins ** 2 / 64,
    sample: (...batch) => addon().sampleBallsInBins(gram, factor, bins, ...batch),
    gram,
    largestDiagonal,
    largestOffDiagonal,
    meanDiagonal: trace / bins,
    meanEntry: total / bins ** 2,
  };
}

export function binModel(strategy: ResolvedStrategy, bins: number): BinModel {
  const key = digest(['ballsInBins', strategy, bins]);
  if (!models.has(key)) models.set(key, buildModel(key, strategy, bins));
  return models.get(key)!;
}

export function tiltableBins(model: BinModel, sigma: number): TiltableMechanism {
  const precision = sigma ** -2;
  const variance = model.largestDiagonal * precision;
  return {
    model,
    sigma,
    removeCumulant: normalCumulant({ mean: variance / 2, variance }),
    addEnvelope: {
      mean: (model.meanDiagonal * precision) / 2,
      variance: model.meanEntry * precision,
    },
    *guessEpsilon(delta, seed) {
      // Most of the way to the normal quantile of δ.
      const tilt = Math.min(MAX_TILT, 0.7 * Math.sqrt((-2 * Math.log(delta)) / variance));
      return (yield* pilot(model, { sigma, seed, count: PILOT_SAMPLES, tilt }))(delta);
    },
  };
}

/**
 * A bound that needs no sampling. With the diagonal of G raised to g and all else to o, the run is
 * a Gaussian with variance o and an independent allocation with variance g − o.
 */
export function* uniformBound(
  model: BinModel,
  sigma: number,
  query: Query,
  settings: Settings,
): Task<number> {
  const { largestDiagonal: g, largestOffDiagonal: o, dimension: steps } = model;
  // Allocations with less noise than this are beyond the addon's range.
  if (sigma < 0.1 * Math.sqrt(g - o)) return Infinity;
  const shared = Math.max(o, 1e-12 * g);
  const curves = yield* perform(
    composition(
      [
        { mechanism: { type: 'allocation', sigma: sigma / Math.sqrt(g - o), steps }, count: 1 },
        { mechanism: { type: 'gaussian', sigma: sigma / Math.sqrt(shared) }, count: 1 },
      ],
      gridOf(settings),
    ),
  );
  return Math.max(
    ...curves.map((curve) =>
      query.metric === 'epsilon'
        ? accounting().epsilonAt(curve, query.delta)
        : accounting().deltaAt(curve, query.epsilon),
    ),
  );
}

/** The least of the bounds that apply. Only the sampled one can fail. */
export function* ballsInBinsAnswer(
  model: BinModel,
  sigma: number,
  query: Query,
  settings: Settings,
): Task<number> {
  let best = gaussianAnswer(query, Math.sqrt(model.largestDiagonal) / sigma);
  if (best === 0 || best === Infinity) return best;
  if (model.largestOffDiagonal <= WEAK_CORRELATION * model.largestDiagonal) {
    best = Math.min(best, yield* uniformBound(model, sigma, query, settings));
  }
  return Math.min(best, yield* sampledAnswer(tiltableBins(model, sigma), query, settings));
}
