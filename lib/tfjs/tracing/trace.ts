import * as tf from '@tensorflow/tfjs';
import { HushgradError, UnsupportedModelError } from '../../base/errors';
import { atOnce } from '../../base/turns';
import type { Pausing } from '../../base/turns';
import type { Node, Spec } from '../../compiler/graph/node';
import { inOrder, sameOperation } from '../../compiler/graph/traversal';
import { repairCausalLayers } from './causal';
import { currentObserver, watch } from './engine';
import { withTraceableLayers } from './layers';
import { isPlaceholder, Recorder } from './recorder';
import type { Distribution } from './recorder';

/** A function of one example, as a graph. The function itself never sees real data. */
export interface Trace {
  readonly arguments: readonly Node[];
  readonly draws: ReadonlyMap<Node, Distribution>;
  readonly captured: ReadonlyMap<Node, tf.Tensor>;
  readonly outputs: readonly Node[];
  /** Whether the graph's gradient is the function's, as it is not with a tf.customGrad. */
  readonly keepsGradient?: boolean;
}

type Traceable = (args: tf.Tensor[]) => readonly tf.Tensor[];

export function activeRecorder(): Recorder | undefined {
  return currentObserver() as Recorder | undefined;
}

function record(fn: Traceable, specs: readonly Spec[], trained?: readonly tf.Variable[]): Trace {
  const outer = activeRecorder();
  const nested = outer !== undefined;
  const recorder = new Recorder(nested, trained);
  let trace: Trace | undefined;
  const run = (): void => {
    try {
      const placeholders = specs.map((spec) => recorder.placeholder(spec));
      const outputs = fn(placeholders.map(([tensor]) => tensor)).map((tensor) =>
        recorder.nodeOf(tensor),
      );
      const used = new Set(inOrder(outputs));
      const usedOf = <T>(inputs: Map<Node, T>): Map<Node, T> =>
        new Map([...inputs].filter(([node]) => used.has(node)));
      trace = {
        arguments: placeholders.map(([, node]) => node),
        draws: usedOf(recorder.draws),
        captured: usedOf(recorder.captured),
        outputs,
        keepsGradient: recorder.keepsGradient,
      };
    } catch (error) {
      if (error instanceof HushgradError) throw error;
      const shapes = specs.map(({ shape, dtype }) => `${dtype}[${shape.join(', ')}]`).join(' and ');
      throw recorder.refusal(
        `failed on placeholder data (${shapes}): ${(error as Error)?.message ?? error}`,
        error,
      );
    }
  };
  const withLayers = (): void => withTraceableLayers(activeRecorder as () => Recorder, run);
  const restore = nested ? undefined : repairCausalLayers();
  try {
    tf.tidy(() => watch(recorder, nested ? run : withLayers));
  } finally {
    restore?.();
    recorder.close();
  }
  if (!recorder.keepsGradient) outer?.hasOwnGradient();
  return trace as Trace;
}

export function sameGraph(a: Trace, b: Trace): boolean {
  const [first, second] = [a, b].map(({ outputs }) => inOrder(outputs));
  const twins = new Map(first.map((node, i) => [node, second[i]]));
  const areTwins = (nodes: readonly Node[], others: readonly Node[]): boolean =>
    nodes.length === others.length && nodes.every((node, i) => twins.get(node) === others[i]);
  return (
    first.length === second.length &&
    first.every(
      (node, i) =>
        sameOperation(node, second[i]) &&
        areTwins(node.inputs, second[i].inputs) &&
        (node.op !== 'input' || a.captured.get(node) === b.captured.get(second[i])),
    )
  );
}

/**
 * `trace`, with a pause after each of its passes. The engine is as it was during a pause, so the
 * caller may let other work run, or never go on.
 */
export function* traceInPasses(
  fn: Traceable,
  specs: readonly Spec[],
  trained?: readonly tf.Variable[],
): Pausing<Trace> {
  const first = record(fn, specs, trained);
  yield;
  const second = record(fn, specs, trained);
  yield;
  if (sameGraph(first, second)) return first;
  // The first call may have cached a constant, which is fine unless it came from the placeholders.
  const known = new Set(first.captured.values());
  const remembers = [...second.captured.values()].some(
    (tensor) => !known.has(tensor) && isPlaceholder(tensor),
  );
  if (!remembers) {
    const third = record(fn, specs, trained);
    yield;
    if (sameGraph(second, third)) return second;
  }
  throw new UnsupportedModelError(
    'The function did not do the same on two calls: it draws random values of its own (tf.randomNormal, Math.random) or keeps state. It runs once, so those would be frozen. Use tf.dropout or the dropout and noise layers, or pass the values in as another argument.',
  );
}

/**
 * Traces `fn` on placeholders. Values made on the host look like constants in a trace, so it traces
 * twice, and refuses a function that does not do the same both times.
 */
export function trace(
  fn: Traceable,
  specs: readonly Spec[],
  trained?: readonly tf.Variable[],
): Trace {
  return atOnce(traceInPasses(fn, specs, trained));
}
