// Finds out whether zeros at the end of a row change what a model computes. It reads no data, and
// makes up the trained weights too: at their initial values, such as biases of zero, many a model
// ignores padding that it would come to depend on.
import * as tf from '@tensorflow/tfjs';
import { turn } from '../../base/turns';
import { fillUniform, indexKey, key } from '../../base/random';
import { map, reduce, where } from '../../compiler/graph/arithmetic';
import { indicesInRange } from '../../compiler/graph/indexing';
import { concat, reshape } from '../../compiler/graph/layout';
import { sizeOf } from '../../compiler/graph/node';
import { inOrder } from '../../compiler/graph/traversal';
import { batch } from '../../compiler/passes/batch';
import { ChunkedFunction } from '../../tfjs/interpreter/chunked-function';
import type { Trace } from '../../tfjs/tracing/trace';
import { type Padding, bucketEdges } from '../data/buckets';
import {
  type Example,
  type Extent,
  type RaggedForm,
  evenExtent,
  listsOf,
  madeUpExample,
  stack,
} from '../data/examples';

/** Rounding differs by far less, and padding that reaches the result by far more. */
const TOLERANCE = 1e-4;
/** Odd, so that a stride does not divide them. */
const [SHORT, SHORTER] = [5, 3];
/** Every way for lists to differ in length is traced, and those double with each list. */
const MAX_LISTS = 6;
/** What stands in for each draw, the same at any length: dropout keeps every unit, and noise is not zero. */
const DRAWN = { uniform: 1 - 2 ** -12, gaussian: 0.5 };

type Weights = Map<tf.Tensor, tf.Tensor>;

/** The norm of each output of a trace, for each example. They are NaN where an index is out of range. */
type Measure = (examples: readonly Example[], weights: Weights) => number[][];

/** Matrices keep a signal's size. Vectors have the given sign, so that a ReLU is seen on and off. */
function madeUpWeight(
  { shape, size }: tf.Variable,
  position: number,
  sign: number,
  scale: number,
): tf.Tensor {
  const values = fillUniform(indexKey(key('padding'), position), new Float32Array(size));
  const reach = scale * Math.sqrt((3 * shape[shape.length - 1]) / size);
  const [low, width] = shape.length < 2 ? [0.1, 0.5] : [-reach, 2 * reach];
  for (let i = 0; i < size; i++) values[i] = sign * (low + width * values[i]);
  return tf.tensor(values, shape);
}

function measureOf(form: RaggedForm, extent: Extent, trace: Trace): Measure {
  const { outputs, captured, draws } = trace;
  const squares = outputs.map((output) => {
    const row = reshape(output, [1, sizeOf(output.shape)]);
    return reshape(reduce('sum', map('mul', row, row), [1]), [1]);
  });
  const inRange = indicesInRange(inOrder(outputs));
  const all = concat(squares, 0);
  const result = inRange ? where(inRange, all, NaN) : all;
  const compute = new ChunkedFunction(
    (size) => {
      const { inputs, outputs: stacked } = batch([result], trace.arguments, size);
      return { shared: [...captured.keys(), ...draws.keys()], sliced: inputs, stacked, summed: [] };
    },
    'nan',
    1,
  );
  return (examples, weights) =>
    tf.tidy(() => {
      const shared = [
        ...[...captured.values()].map((tensor) => weights.get(tensor) ?? tensor),
        ...[...draws].map(([{ shape }, distribution]) => tf.fill([...shape], DRAWN[distribution])),
      ];
      const [squared] = compute.run(shared, stack(form, examples, extent), examples.length);
      return (squared.arraySync() as number[][]).map((row) => row.map(Math.sqrt));
    });
}

/** The first output is the loss. A gradient that is zero but for rounding is held to the others' size. */
function isSame(exact: number[], padded: number[]): boolean {
  const floor = 1e-2 * Math.hypot(...exact.slice(1));
  return exact.every(
    (norm, i) => Math.abs(norm - padded[i]) <= TOLERANCE * Math.max(norm, i > 0 ? floor : 0),
  );
}

/** A row without a result is left out of training, so it says nothing of padding. */
const isResult = (norms: number[]): boolean => norms.every(Number.isFinite);

/** Values that a mask cannot have: all below zero, of either sign, and above one. */
const UNLIKE_MASKS = [
  (i: number): number => -1 - Math.abs(Math.sin(i + 1)),
  (i: number): number => 2.5 * Math.cos(1.3 * i + 0.7),
  (i: number): number => 2 + 2 * Math.abs(Math.sin(i + 1)),
];

/**
 * The examples that may be padded, or nothing if none may. `traceAt` gives the loss of one example,
 * and then whatever else must not change. It throws where the model cannot run.
 */
export async function findPadding(
  form: RaggedForm,
  traceAt: (extent: Extent) => Trace,
  trained: readonly tf.Variable[],
  signal?: AbortSignal,
): Promise<Padding | undefined> {
  const { maxLength } = form;
  const lists = listsOf(form);
  if (maxLength <= SHORT || lists.length > MAX_LISTS) return undefined;

  async function measureAt(extent: Extent): Promise<Measure | undefined> {
    await turn(signal);
    try {
      return measureOf(form, extent, traceAt(extent));
    } catch {
      return undefined;
    }
  }

  const [firstEdge] = bucketEdges(maxLength);
  const short = evenExtent(form, SHORT, false);
  const exact = await measureAt(short);
  const near = exact && (await measureAt(evenExtent(form, firstEdge, true)));
  if (!exact || !near) return undefined;

  // As a token, a label or a mask, 1 is always valid and never stands for padding.
  const onesOf = ({ lengths }: Extent): Example => madeUpExample(form, lengths, () => 1);
  const inputs = lists.filter((column) => column < form.inputs);
  const varied = inputs.flatMap((column) =>
    UNLIKE_MASKS.map((valueAt) => ({
      column,
      example: madeUpExample(form, short.lengths, (own, i) => (own === column ? valueAt(i) : 1)),
    })),
  );
  const masks = new Set<number>();

  /** Rows of ones at other lengths, of which the model may take only some. */
  const others: [Example, Measure][] = [];
  let tied = lists.flatMap((a, i) => lists.slice(0, i).map((b) => [a, b] as const));
  async function addOthers(): Promise<void> {
    const uneven = Array.from({ length: 2 ** lists.length - 2 }, (_, subset) =>
      lists.map((_, i) => (((subset + 1) >> i) & 1 ? SHORT : SHORTER)),
    );
    for (const lengths of [lists.map(() => 1), ...uneven]) {
      const extent = { lengths, padded: false };
      const measure = await measureAt(extent);
      if (!measure) continue;
      others.push([onesOf(extent), measure]);
      tied = tied.filter(([a, b]) => lengths[lists.indexOf(a)] === lengths[lists.indexOf(b)]);
    }
  }

  async function holdsUnder(weights: Weights, first: boolean): Promise<boolean> {
    const agree = (before: number[], after: number[]): boolean =>
      !isResult(before) || isSame(before, after);
    const examples = [onesOf(short), ...varied.map(({ example }) => example)];
    const [[ones, ...before], [paddedOnes, ...after]] = [exact!, near!].map((measure) =>
      measure(examples, weights),
    );
    if (!agree(ones, paddedOnes)) return false;
    varied.forEach(({ column }, i) => agree(before[i], after[i]) || masks.add(column));
    if (first) {
      if (!isResult(ones) || !(ones[0] > 0)) return false;
      const far = firstEdge < maxLength ? await measureAt(evenExtent(form, maxLength, true)) : near;
      if (!far || !isSame(ones, far([examples[0]], weights)[0])) return false;
      await addOthers();
    }
    return others.every(([example, measure]) =>
      agree(measure([example], weights)[0], near!([example], weights)[0]),
    );
  }

  const madeUp = (sign: number, scale: number): Weights =>
    new Map(trained.map((own, i) => [own, madeUpWeight(own, i, sign, scale)]));

  // Matrices stored as [outputs, inputs] come out too large, and can saturate the loss to zero.
  function isSaturated(scale: number): boolean {
    const weights = madeUp(1, scale);
    try {
      return exact!([onesOf(short)], weights)[0][0] === 0;
    } catch {
      return false;
    } finally {
      tf.dispose([...weights.values()]);
    }
  }
  const scale = [1, 1 / 8, 1 / 64].find((each) => !isSaturated(each)) ?? 1;

  for (const sign of [1, -1]) {
    const weights = madeUp(sign, scale);
    try {
      if (!(await holdsUnder(weights, sign > 0))) return undefined;
    } catch {
      signal?.throwIfAborted();
      return undefined;
    } finally {
      tf.dispose([...weights.values()]);
    }
  }
  return { tied, masks: [...masks] };
}
