// What a model does, beyond the layers and the source text that the settings record. A digest of the
// traced graph would be exact, but would change with every release that lowers a kernel differently.
import { createHash } from 'node:crypto';
import * as tf from '@tensorflow/tfjs';
import { UnsupportedModelError } from '../../base/errors';
import { interpreter } from '../../tfjs/interpreter/interpreter';
import { trace } from '../../tfjs/tracing/trace';
import type { Dataset } from '../data/dataset';
import type { TrainableModel } from '../models/model';
import type { Objective } from '../losses/objective';

export interface Likeness {
  /** A digest of which layer feeds which. */
  readonly wiring: string;
  /** Outputs on some rows, with made-up weights. There are none for a model that is random at inference. */
  readonly responses: Float32Array[];
}

// These, and `madeUp`, are part of the checkpoint's format.
const ROWS = 3;
const VALUES_KEPT = 64;
/** Of an output's largest value. Another processor or backend differs by far less. */
const TOLERANCE = 1e-3;

/** Values spread evenly over [low, high), in an order that depends on `seed`. */
function madeUp(shape: readonly number[], seed: number, low: number, high: number): tf.Tensor {
  const values = new Float32Array(tf.util.sizeFromShape([...shape]));
  for (let i = 0, state = Math.imul(seed + 1, 0x9e3779b9); i < values.length; i++) {
    state = (Math.imul(state, 1664525) + 1013904223) >>> 0;
    values[i] = low + ((high - low) * state) / 2 ** 32;
  }
  return tf.tensor(values, [...shape]);
}

/** Matrices keep a signal's size, and vectors are positive, as a stored variance must be. */
function madeUpWeight({ shape, size }: tf.Variable, seed: number): tf.Tensor {
  if (shape.length < 2) return madeUp(shape, seed, 0.1, 0.6);
  const reach = Math.sqrt((2 * shape[shape.length - 1]) / size);
  return madeUp(shape, seed, -reach, reach);
}

function responsesOf(
  model: TrainableModel,
  objective: Objective,
  dataset: Dataset,
  views: number | undefined,
  real: tf.Tensor[][],
): Float32Array[] {
  const specs = dataset.specs.map(({ shape, dtype }, column) => ({
    shape: [1, ...shape.slice(views && column < dataset.inputs ? 1 : 0)],
    dtype,
  }));
  // A named loss is known by its name, and a later release may mend it.
  const respond = (row: tf.Tensor[]): tf.Tensor[] => [
    ...model.predict(row.slice(0, dataset.inputs), () => undefined, false).outputs,
    ...(objective.hasOwnLoss ? [objective.scores(dataset, row).loss] : []),
  ];
  const traced = trace(respond, specs);
  if (traced.draws.size > 0) return [];
  const inputs = [...traced.arguments, ...traced.captured.keys()];
  const evaluate = interpreter(inputs, traced.outputs, 'nan');
  const weights = [...model.variables, ...model.frozen];
  const responses: Float32Array[] = [];
  tf.tidy(() => {
    const captured = [...traced.captured.values()].map((tensor) => {
      const position = weights.indexOf(tensor as tf.Variable);
      const isWeight = position >= 0 && tensor.dtype === 'float32';
      return isWeight ? madeUpWeight(weights[position], position) : tensor;
    });
    const invented = Array.from({ length: ROWS }, (_, row) =>
      // As a token, each input is 0 or 1. So is each target, and no position is masked.
      specs.map(({ shape, dtype }, column) => {
        const seed = -2 - row - ROWS * column;
        if (column < dataset.inputs) return madeUp(shape, seed, -0.9, 1.9).cast(dtype);
        const isMask = column === dataset.inputs + dataset.targets;
        return madeUp(shape, seed, Number(isMask), 1.99).floor().cast(dtype);
      }),
    );
    const firstViews = real.map((row) =>
      row.map((column, i) => (views && i < dataset.inputs ? column.slice([0, 0], [1, 1]) : column)),
    );
    for (const columns of [...invented, ...firstViews]) {
      for (const output of evaluate([...columns, ...captured])) {
        const values = output.dataSync();
        const length = Math.min(VALUES_KEPT, values.length);
        const spaced = (_: unknown, i: number): number =>
          values[Math.floor(((i + 0.5) * values.length) / length)];
        responses.push(Float32Array.from({ length }, spaced));
      }
    }
  });
  return responses;
}

export function wiringDigest(model: TrainableModel): string {
  return createHash('sha256').update(JSON.stringify(model.wiring())).digest('hex');
}

export async function likenessOf(
  model: TrainableModel,
  objective: Objective,
  dataset: Dataset,
  views: number | undefined,
): Promise<Likeness> {
  const wiring = wiringDigest(model);
  // The first rows reach what made-up ones miss, such as a padding token. A source with a fingerprint
  // need not give the same ones twice.
  const count = dataset.fingerprint === undefined ? Math.min(ROWS, dataset.rows) : 0;
  const real: tf.Tensor[][] = [];
  try {
    for (let row = 0; row < count; row++) real.push(await dataset.read(Int32Array.of(row)));
    return { wiring, responses: responsesOf(model, objective, dataset, views, real) };
  } catch (error) {
    // Training needs only the model's training mode to be traceable.
    if (error instanceof UnsupportedModelError) return { wiring, responses: [] };
    throw error;
  } finally {
    tf.dispose(real);
  }
}

function isClose(before: Float32Array, now: Float32Array): boolean {
  const slack = TOLERANCE * Math.max(1e-3, ...before.filter(Number.isFinite).map(Math.abs));
  const matches = (value: number, i: number): boolean =>
    Number.isFinite(value) ? Math.abs(value - now[i]) <= slack : !Number.isFinite(now[i]);
  return before.length === now.length && before.every(matches);
}

export function isAlike(before: Likeness, now: Likeness): boolean {
  return (
    before.wiring === now.wiring &&
    before.responses.every((values, i) => isClose(values, now.responses[i] ?? []))
  );
}
