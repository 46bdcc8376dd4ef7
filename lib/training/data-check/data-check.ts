import type * as tf from '@tensorflow/tfjs';
import { turn } from '../../base/turns';

import { type Batch, divide } from '../batches';
import { consecutive } from '../data/dataset';
import type { FunctionModel } from '../models/model';
import type { Checked } from '../option-types';
import type { TrainOptions, TrainingData } from '../options';
import type { CheckedPrivacy } from '../plan/privacy';
import { ONE_RANK } from '../ranks/ranks';
import { checkFinite } from '../stages/bind';
import { withCleanup } from '../stages/cleanup';
import { type Resolved, type Spec, resolve } from '../stages/resolve';
import { Findings, type FoundRows } from './findings';
import { type Inspection, inspectionOf } from './inspection';
import { Piece } from './piece';

/** The norms of the records' gradients at the model's present weights, before clipping. */
export interface GradientNorms {
  /** The examples, or the users, that have a gradient. The rest would be left out of every step. */
  readonly records: number;
  /** Each is the least norm that this share of those records do not exceed. NaN if there are none. */
  readonly quantiles: Readonly<
    Record<'min' | 'p10' | 'p25' | 'median' | 'p75' | 'p90' | 'p99' | 'max', number>
  >;
  /** The first bound on a whole gradient. With groups, it is the root of their squares' sum. */
  readonly clipNorm: number;
  /** The share of those records whose norm is above `clipNorm`. */
  readonly shareAbove: number;
}

/** Exact facts about the data, with no noise. They are as private as the data. */
export interface DataCheck {
  /** The number of rows. */
  readonly rows: number;
  /** With `userIds`, the number of users. */
  readonly users?: number;
  /** The rows past their user's `maxRowsPerUser`. A run never reads them, and nor does this check. */
  readonly unusedRows: number;
  /** Rows with a label that a built-in loss cannot use, other than as padding. */
  readonly badLabels: FoundRows;
  /** Rows with NaN or infinity in `x`. */
  readonly nonFiniteFeatures: FoundRows;
  /** Rows that look up an id outside an embedding, or outside any other table. */
  readonly idsOutOfRange: FoundRows;
  /** Rows whose `sampleWeight` is not from 0 to `maxSampleWeight`. */
  readonly badWeights: FoundRows;
  /** Rows that have no finite loss and gradient, for any reason, and so are left out. */
  readonly notComputed: FoundRows;
  /** The other rows that add nothing: their weight is 0, or their gradient's norm is below 1e-10. */
  readonly zeroGradient: FoundRows;
  /** For each example or, with `userIds`, each user. */
  readonly gradientNorms: GradientNorms;
}

/** Where adaptive clipping starts if it is given no bound. */
const FIRST_CLIP_NORM = 0.1;

const FAULTS = [
  'badLabels',
  'nonFiniteFeatures',
  'idsOutOfRange',
  'badWeights',
  'notComputed',
  'zeroGradient',
] as const;
type Fault = (typeof FAULTS)[number];

/** A norm allows for squares that underflow, so it is never exactly 0. */
const NEGLIGIBLE_NORM = 1e-10;
/** So that timers, I/O and the signal get their turn. */
const RECORDS_AT_ONCE = 1024;

function someValue(lists: ArrayLike<number>[], test: (value: number) => boolean): boolean {
  return lists.some((list) => Array.prototype.some.call(list, test));
}

/** The rows of the piece that have each fault, and the norms of those that have a gradient. */
async function examine(
  { step }: Spec,
  piece: Piece,
  inspection: Inspection,
): Promise<{ faulty: Record<Fault, Set<number>>; norms: Float32Array }> {
  const faulty = byFault(() => new Set<number>());
  const scan = (fault: Fault, column: number, test: (value: number) => boolean): void => {
    const valuesOf = piece.valuesIn(column);
    for (let row = 0; row < piece.rows; row++)
      if (someValue(valuesOf(row), test)) faulty[fault].add(row);
  };
  const { inputs, weight: weights } = piece.dataset;
  // A step sees float32, to which a large double overflows.
  for (let column = 0; column < inputs; column++)
    scan('nonFiniteFeatures', column, (value) => !Number.isFinite(Math.fround(value)));
  const most = Math.fround(step.maxSampleWeight ?? 1);
  if (weights) scan('badWeights', weights, (value) => !(value >= 0 && Math.fround(value) <= most));

  const weightless = new Set<number>();
  inspection.probe(({ badLabel, weight, inRange }, rowOf) => {
    for (let example = 0; example < weight.length; example++) {
      if (badLabel[example] === 1) faulty.badLabels.add(rowOf(example));
      if (inRange && inRange[example] !== 1) faulty.idsOutOfRange.add(rowOf(example));
      if (!(weight[example] > 0)) weightless.add(rowOf(example));
    }
  });
  const { losses, norms } = await inspection.statistics();
  losses.forEach((loss, row) => {
    if (weightless.has(row)) faulty.zeroGradient.add(row);
    else if (Number.isNaN(loss)) faulty.notComputed.add(row);
    else if (norms[row] < NEGLIGIBLE_NORM) faulty.zeroGradient.add(row);
  });
  return {
    faulty,
    norms: norms.filter((_, row) => !Number.isNaN(losses[row]) && !weightless.has(row)),
  };
}

function byFault<T>(make: (fault: Fault) => T): Record<Fault, T> {
  return Object.fromEntries(FAULTS.map((fault) => [fault, make(fault)])) as Record<Fault, T>;
}

function summaryOf(norms: Float32Array, { clipNorm: given }: CheckedPrivacy): GradientNorms {
  const bounds = given ?? FIRST_CLIP_NORM;
  const clipNorm =
    typeof bounds === 'number' ? bounds : Math.hypot(...bounds.map((group) => group.clipNorm));
  norms.sort();
  const at = (percent: number): number =>
    norms[Math.max(0, Math.ceil((percent * norms.length) / 100) - 1)] ?? NaN;
  return {
    records: norms.length,
    quantiles: {
      ...{ min: at(0), p10: at(10), p25: at(25), median: at(50) },
      ...{ p75: at(75), p90: at(90), p99: at(99), max: at(100) },
    },
    clipNorm,
    shareAbove: norms.reduce((sum, norm) => sum + Number(norm > clipNorm), 0) / norms.length,
  };
}

/** Every record in turn, in pieces of whole records. */
function* piecesOf({ records }: Spec, limit: number): Generator<Batch> {
  for (let start = 0; start < records.count(); start += RECORDS_AT_ONCE) {
    const some = consecutive(start, Math.min(records.count(), start + RECORDS_AT_ONCE));
    yield* divide(records.users()?.batch(some) ?? { indices: some }, limit);
  }
}

async function check(resolved: Resolved): Promise<DataCheck> {
  const { spec } = resolved;
  checkFinite(spec.model, true);
  const dataset = await spec.records.dataset();
  const piece = new Piece(dataset);
  spec.cleanup.always(() => piece.dispose());
  const inspection = await inspectionOf(resolved, piece);

  const findings = byFault(() => new Findings());
  const allNorms = new Float32Array(spec.records.count());
  let [usedRows, counted] = [0, 0];
  for (const { indices, rowCounts } of piecesOf(spec, dataset.rowsPerPiece)) {
    await turn(spec.signal);
    await piece.load(indices);
    const { faulty, norms: ofRows } = await examine(spec, piece, inspection);
    for (const fault of FAULTS) for (const row of faulty[fault]) findings[fault].add(indices[row]);
    const ofUsers = rowCounts && (await inspection.statistics(rowCounts));
    const norms = ofUsers?.norms.filter((_, user) => !Number.isNaN(ofUsers.losses[user])) ?? ofRows;
    allNorms.set(norms, counted);
    counted += norms.length;
    usedRows += indices.length;
  }
  return {
    rows: dataset.rows,
    ...(spec.unit === 'user' && { users: spec.records.count() }),
    unusedRows: dataset.rows - usedRows,
    ...byFault((fault) => findings[fault].result()),
    gradientNorms: summaryOf(allNorms.subarray(0, counted), spec.privacy),
  };
}

/**
 * Reads every row as `train` would with the same arguments, and gives the faults that a run must keep
 * quiet about, and the gradients' norms. It changes nothing and charges nothing, so no ε covers the
 * result, nor any choice that is made from it.
 */
export async function unsafeCheckData<Given>(
  model: tf.LayersModel | FunctionModel,
  data: TrainingData,
  options: TrainOptions & Checked<Given>,
): Promise<DataCheck> {
  // Under MPI, each process checks the data that it holds.
  return withCleanup(async (cleanup) =>
    check(await resolve({ model, data, options }, ONE_RANK, cleanup)),
  );
}
