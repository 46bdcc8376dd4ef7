import { AccountingError } from '../../../base/errors';
import { perform, type Task } from '../task';
import { type Batch, BLOCK } from './addon';
import type { LossHistogram } from './histogram';
import { drawsFor, markInUse } from './noise-cache';

/** A mechanism whose privacy loss the addon can sample. */
export interface LossModel {
  /** Names everything but σ. */
  readonly key: string;
  /** The normal draws in one sample. */
  readonly dimension: number;
  /** The work of one sample, in units of about one normal draw. */
  readonly cost: number;
  sample(...batch: Batch): Promise<void> | void;
}

export interface TiltedHistogram {
  readonly histogram: LossHistogram;
  /** The order of the exponential tilt; 0 is plain sampling. */
  readonly tilt: number;
}

export interface SampleRequest {
  readonly sigma: number;
  readonly seed: number;
  readonly count: number;
  /** A pilot's draws are independent of all others, and it reports no progress. */
  readonly pilot?: boolean;
  /** The two directions share their draws. Their bounds fail by a union, which allows that. */
  readonly remove?: TiltedHistogram;
  readonly add?: TiltedHistogram;
}

const MANY_SAMPLES = 50_000_000;
/** Pilots draw from this block on. No run can reach it. */
const PILOT_BLOCK = 2 ** 48;
/** Some tens of milliseconds, which is how often progress is told and an abort is seen. */
const BATCH_COST = 2 ** 24;
const NOTHING = new Float64Array(0);

let warnedCount = MANY_SAMPLES;

function checkCount(count: number): void {
  if (!(count < PILOT_BLOCK * BLOCK)) {
    throw new AccountingError(
      `This Monte Carlo bound would need ${count} samples. Ask at a larger δ or mcResolution, or use dpftrl.poisson, which needs none.`,
    );
  }
  // The probes of one calibration need about as many each, and should warn once.
  if (count <= warnedCount) return;
  warnedCount = 2 * count;
  setTimeout(() => (warnedCount = MANY_SAMPLES), 60_000).unref();
  process.emitWarning(
    `This Monte Carlo bound needs ${count} samples and may take long. A larger δ or mcResolution needs fewer; the async queries report progress and can be aborted.`,
    { code: 'HUSHGRAD_MC_SAMPLES' },
  );
}

/** Adds `count` samples to each target's histogram, in an order that no thread count can change. */
export function* sampleLosses(model: LossModel, request: SampleRequest): Task<void> {
  const { sigma, seed, count, pilot, remove, add } = request;
  checkCount(count);
  const total = Math.ceil(count / BLOCK);
  const stride = Math.min(total, 8192, Math.max(64, Math.floor(BATCH_COST / BLOCK / model.cost)));
  const bytes = total * BLOCK * model.dimension * Float64Array.BYTES_PER_ELEMENT;
  const draws = pilot ? undefined : drawsFor(`${model.key} ${seed}`, sigma, bytes);
  const outputs = [remove, add].map((target) => {
    const length = target ? stride * BLOCK : 0;
    return [new Float64Array(length), new Float64Array(length)];
  });

  for (let first = 0; first < total; first += stride) {
    const blocks = Math.min(stride, total - first);
    const size = blocks * BLOCK * model.dimension;
    const kept = draws?.get(first);
    const isDrawn = kept !== undefined && kept.length >= size;
    const noise = isDrawn ? kept.subarray(0, size) : draws ? new Float64Array(size) : NOTHING;
    const [removed, added] = outputs.map((pair) => pair.map((a) => a.subarray(0, blocks * BLOCK)));
    const run = (inBackground: number): Promise<void> | void =>
      model.sample(
        seed,
        (pilot ? PILOT_BLOCK : 0) + first,
        blocks,
        sigma,
        noise,
        Number(isDrawn),
        removed[0],
        removed[1],
        remove?.tilt ?? 0,
        added[0],
        added[1],
        add?.tilt ?? 0,
        inBackground,
      );
    yield* perform({
      sync: () => run(0),
      async async({ onProgress }) {
        await run(1);
        if (!pilot) onProgress?.((first + blocks) / total);
      },
    });
    if (!isDrawn) draws?.set(first, noise);
    markInUse();
    const wanted = count - first * BLOCK;
    remove?.histogram.add(removed[0].subarray(0, wanted), remove.tilt > 0 ? removed[1] : undefined);
    add?.histogram.add(added[0].subarray(0, wanted), add.tilt > 0 ? added[1] : undefined);
  }
}
