/**
 * The gradient of a mapped function, as the mapped gradient of the function. Through the primitives
 * that replay it, a tape would miss custom gradients, and use TensorFlow.js's where a trace does not.
 */
import * as tf from '@tensorflow/tfjs';
import { UnsupportedModelError } from '../base/errors';
import type { Key } from '../base/random';
import type { Node } from '../compiler/graph/node';
import { MappedTrace } from './mapped';
import { drawFor } from './tracing/draws';
import { tapeAsOne } from './tracing/engine';
import { trace } from './tracing/trace';
import type { Trace } from './tracing/trace';

type EntryFunction = (example: tf.Tensor[]) => tf.Tensor[];

/** How many values of the entries' own gradients of captured tensors are held at once. */
const MOST_VALUES = 2 ** 24;

/** From an entry and the gradients of its results to those of the entry and of what is captured. */
function traceBackward(fn: EntryFunction, forward: Trace): Trace {
  const { arguments: example, outputs, captured } = forward;
  const backward = trace(
    (given) => {
      const [args, dys] = [given.slice(0, example.length), given.slice(example.length)];
      const sources = [...args, ...captured.values()];
      const weighed = (): tf.Tensor =>
        tf.addN(fn(args).map((result, i) => tf.sum(tf.mul(tf.cast(result, 'float32'), dys[i]))));
      const { value, grads } = tf.engine().gradients(weighed, sources, undefined, true);
      // With the value among its outputs, this trace has all of the other's draws, in their order.
      return [value, ...sources.map(({ shape }, i) => grads[i] ?? tf.fill(shape, 0))];
    },
    [...example, ...outputs.map(({ shape }) => ({ shape, dtype: 'float32' as const }))],
  );
  return { ...backward, outputs: backward.outputs.slice(1) };
}

/** A trace whose draws are further arguments, and which reads `captured` in place of what it did. */
function given(traced: Trace, captured: readonly tf.Tensor[]): MappedTrace {
  return new MappedTrace({
    ...traced,
    arguments: [...traced.arguments, ...traced.draws.keys()],
    draws: new Map(),
    captured: new Map(
      [...traced.captured.keys()].map((node, i): [Node, tf.Tensor] => [node, captured[i]]),
    ),
  });
}

/** Maps `fn`, of which `forward` is the trace, under a tape. It is undefined if `fn` has no gradient. */
export function mapWithGradient(
  fn: EntryFunction,
  forward: Trace,
  args: tf.Tensor[],
  key: Key,
): tf.Tensor[] | undefined {
  let backward: Trace;
  try {
    backward = traceBackward(fn, forward);
  } catch (error) {
    // The tape may never ask for it.
    if (error instanceof UnsupportedModelError) return undefined;
    throw error;
  }
  const [count] = args[0].shape;
  const captured = [...forward.captured.values()];
  const drawn = drawFor(forward, count, key);
  const size = captured.reduce((total, tensor) => total + tensor.size, 1);
  const piece = Math.ceil(MOST_VALUES / size);

  return tapeAsOne(
    'vmap',
    [...args, ...captured],
    [...args, ...drawn, ...backward.captured.values()],
    () => given(forward, captured).run([...args, ...drawn]),
    (dys, saved) => {
      const mapped = given(backward, saved.splice(args.length + drawn.length));
      const columns = saved.toSpliced(args.length, 0, ...dys.map((dy) => tf.cast(dy, 'float32')));
      const stacks: tf.Tensor[][] = args.map(() => []);
      let sums: tf.Tensor[] = [];
      for (let first = 0; first < count; first += piece) {
        const earlier = sums;
        const results = tf.tidy(() => {
          const rows = columns.map((all) => tf.slice(all, first, Math.min(piece, count - first)));
          return mapped.run(rows).map((result, i) => {
            if (i < args.length) return result;
            return tf.add(tf.sum(result, 0), earlier[i - args.length] ?? 0);
          });
        });
        stacks.forEach((stack, i) => stack.push(results[i]));
        sums = results.slice(args.length);
        tf.dispose(earlier);
      }
      return [...stacks.map((stack) => tf.concat(stack)), ...sums];
    },
  );
}
