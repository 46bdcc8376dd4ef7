/** The hooks into TensorFlow.js's engine, through which a trace sees and answers what a function does. */
import * as tf from '@tensorflow/tfjs';
import type { KernelCall } from '../../compiler/graph/node';
import type { TapeNode, TapeState } from '../backends/tape';
import { pullback } from '../../compiler/passes/pullback';
import type { GraphFunction } from '../../compiler/passes/pullback';
import { isUserKernel } from '../backends/user-kernels';
import { fromParts, noteParts } from './complex';
import type { KnownParts } from './complex';
import { withoutCustomGradient } from './custom-gradients';
import type { Definition } from './custom-gradients';
import { derivativeOf, differsFromPrimitives } from './derivatives';
import type { Derivative } from './derivatives';
import { gradientOf, whyNoGradient } from './gradients';
import { reductionGradient } from './reduction-gradients';
import { replace } from './replace';
import { REWRITES } from './rewrites';
import type { Rewriting } from './rewrites';
import { hasUserGradient } from './stock';

export type KernelResult = tf.Tensor | tf.Tensor[];

/** What a function does to the engine while it is watched. An observer objects by throwing. */
export interface Observer {
  /** Gives the result of a call. `run` calls the real kernel, on any tensors in the inputs' places. */
  kernel(
    call: KernelCall,
    inputs: tf.Tensor[],
    run: (inputs: tf.Tensor[]) => KernelResult,
  ): KernelResult;
  /** The first output of `build` on these tensors. */
  derive(build: GraphFunction, tensors: tf.Tensor[]): tf.Tensor;
  readonly parts: KnownParts;
  known: Rewriting['known'];
  /** The error for something that the function does. */
  refusal(problem: string): Error;
  /** Called for an operation whose gradient is not that of its primitives. */
  hasOwnGradient(): void;
  /** Called if no variable reaches the loss. */
  disconnected(): void;
  /** As tf.clone. */
  copy(tensor: tf.Tensor): tf.Tensor;
  /** Stands for the values, uniform on [0, 1), that `tf.dropout` would draw. */
  dropoutDraw(shape: number[]): tf.Tensor;
  read(dataId: object): void;
  assign(variable: tf.Variable): void;
  createVariable(): void;
  /** Called as an operation joins the tape. The function it returns is called before its gradient. */
  operation(): () => void;
}

type Inputs = tf.NamedTensorMap | tf.Tensor[];

interface Engine {
  state: TapeState & { scopeStack: { name: string }[] };
  runKernel(name: string, inputs: Inputs, attrs?: tf.NamedAttrMap): KernelResult;
  customGrad(definition: Definition): (...inputs: tf.Tensor[]) => tf.Tensor;
  runKernelFunc(call: { backwardsFunc?: unknown }): KernelResult;
  isTapeOn(): boolean;
  getTensorsForGradient(name: string, inputs: Inputs, outputs: tf.Tensor[]): tf.Tensor[];
  saveTensorsForBackwardMode(tensors: tf.Tensor[]): tf.Tensor[];
  addTapeNode(
    name: string,
    inputs: Inputs,
    outputs: tf.Tensor[],
    gradient: unknown,
    saved: tf.Tensor[],
    attrs?: tf.NamedAttrMap,
  ): void;
  makeTensor(values: unknown, shape: number[], dtype?: tf.DataType, backend?: unknown): tf.Tensor;
  makeVariable(...args: unknown[]): tf.Variable;
  read(dataId: object): Promise<unknown>;
  readSync(dataId: object): tf.TypedArray;
}

const engine = tf.engine() as unknown as Engine;

/** A trace may start inside another; only the innermost one sees what happens. */
const observers: Observer[] = [];
const top = (): Observer => observers[observers.length - 1];
/** Whether operations now run for real, as those inside a kernel do. */
let unseen = false;
/** Whether a kernel is being rewritten, which may take a call of that same kernel. */
let rewriting = false;

function offTape<T>(fn: () => T): T {
  const { state } = engine;
  state.kernelDepth++;
  try {
    return fn();
  } finally {
    state.kernelDepth--;
  }
}

/** Runs `fn` on real values, out of sight of the observer and the tape. */
export function unwatched<T>(fn: () => T): T {
  const before = unseen;
  unseen = true;
  try {
    return offTape(fn);
  } finally {
    unseen = before;
  }
}

/** The operation of TensorFlow.js that is running, or the one so many calls further out. */
function operationAt(depth: number): string | undefined {
  const name = engine.state.scopeStack.at(-1 - depth)?.name;
  return name?.endsWith('__op') ? name.slice(0, -'__op'.length) : undefined;
}

/** Puts a graph on the tape. Its gradient is another, so it can be differentiated any number of times. */
function tapeGraph(name: string, { build, operands }: Derivative, outputs: tf.Tensor[]): void {
  const tensors = Object.values(operands);
  const count = tensors.length;
  const byOperand = (dys: tf.Tensor[], by: number): tf.Tensor => {
    const back: GraphFunction = (nodes) => [
      pullback(build, nodes.slice(0, count), nodes.slice(count), by),
    ];
    const given = [...tensors, ...dys];
    const result = top().derive(back, given);
    if (engine.isTapeOn())
      tapeGraph(name, { build: back, operands: Object.fromEntries(given.entries()) }, [result]);
    return result;
  };
  const gradient = (dys: tf.Tensor | tf.Tensor[]): object =>
    Object.fromEntries(
      Object.keys(operands).map((key, by) => [key, () => byOperand([dys].flat(), by)]),
    );
  // Under the kernel's own name, the engine would take the registered gradient.
  engine.addTapeNode(`${name} in primitives`, operands, outputs, gradient, []);
}

/** What the engine does with a kernel's call under a gradient. The observer sees the saved clones. */
function tape(name: string, inputs: Inputs, outputs: tf.Tensor[], attrs?: tf.NamedAttrMap): void {
  const given = Object.fromEntries(Object.entries(inputs).filter(([, tensor]) => tensor));
  const areEmpty = (tensors: tf.Tensor[]): boolean => tensors.every(({ size }) => size === 0);
  if (areEmpty(outputs) || areEmpty(Object.values(given))) return;
  const derivative = derivativeOf({ name, inputs: given, outputs, attrs, within: operationAt(1) });
  if (derivative) return tapeGraph(name, derivative, outputs);

  const saved: tf.Tensor[] = [];
  // Before the clones: the tape is read in order, so a clone of an output would pass for a constant.
  engine.addTapeNode(name, given, outputs, null, saved, attrs);
  // Only a gradient of a gradient needs the clones themselves on the tape.
  const save = (tensor: tf.Tensor): tf.Tensor =>
    engine.state.gradientDepth > 1
      ? engine.saveTensorsForBackwardMode([tensor])[0]
      : tf.keep(top().copy(tensor));
  for (const tensor of engine.getTensorsForGradient(name, inputs, outputs))
    saved.push(tensor && offTape(() => save(tensor)));
}

/** A kernel's call in a trace. `real` is the engine's own way to make it. */
function observe(
  real: Engine['runKernel'],
  ...[name, inputs, attrs]: Parameters<Engine['runKernel']>
): KernelResult {
  const named = inputs as tf.NamedTensorMap;
  const keys = Object.keys(inputs).filter((key) => named[key]);
  const inputNames = Array.isArray(inputs) ? undefined : keys;
  const tensors = keys.map((key) => named[key]);
  const arranged = (others: tf.Tensor[]): Inputs =>
    inputNames
      ? { ...named, ...Object.fromEntries(keys.map((key, i) => [key, others[i]])) }
      : others;
  if (tensors.some((tensor) => Array.isArray(tensor))) {
    throw top().refusal(
      `calls ${name}, which takes ragged tensors. Use padding and a mask of fixed shape instead.`,
    );
  }

  if (differsFromPrimitives(name, operationAt(1))) top().hasOwnGradient();

  const call = (others: tf.NamedTensorMap, settings: object): tf.Tensor =>
    offTape(() => engine.runKernel(name, others, settings as tf.NamedAttrMap) as tf.Tensor);
  const rewrite = REWRITES[name];
  const rewrites = rewrite && !rewriting && !hasUserGradient(name) && !isUserKernel(name);
  if (rewrites) {
    rewriting = true;
    try {
      const trace: Rewriting = { known: (...args) => top().known(...args), kernel: call };
      const rewritten = tf.tidy(() => rewrite(named, attrs as never, trace));
      if (rewritten) return rewritten;
    } finally {
      rewriting = false;
    }
  }
  const fromComplex = fromParts(top().parts, name, tensors, attrs?.dtype);
  if (fromComplex) return fromComplex;

  const run = (others: tf.Tensor[]): KernelResult =>
    unwatched(() => real(name, arranged(others), attrs));
  const result = top().kernel({ name, attrs, inputNames }, tensors, run);
  const outputs = [result].flat();
  if (engine.isTapeOn()) tape(name, inputs, outputs, attrs);
  noteParts(top().parts, name, tensors, outputs, (parts) =>
    engine.runKernel(name, arranged(parts), attrs),
  );
  return result;
}

function isDropoutDrawing(): boolean {
  const { scopeStack } = engine.state;
  return (
    !unseen &&
    scopeStack.at(-1)?.name === 'randomUniform__op' &&
    scopeStack.at(-2)?.name === 'dropout__op'
  );
}

/** tf.dropout draws one value for each place in a buffer's array, so it is given an array of none. */
function skipDropoutDraws(): () => void {
  const { prototype } = tf.TensorBuffer;
  Object.defineProperty(prototype, 'values', {
    configurable: true,
    set(this: object, values: unknown) {
      const value = isDropoutDrawing() ? [] : values;
      const ordinary = { writable: true, enumerable: true, configurable: true };
      Object.defineProperty(this, 'values', { value, ...ordinary });
    },
  });
  return () => Reflect.deleteProperty(prototype, 'values');
}

function installHooks(): (() => void)[] {
  const hookRead = (name: 'read' | 'readSync'): (() => void) =>
    replace(engine, name, (original) => (dataId: object) => {
      if (!unseen) top().read(dataId);
      return Reflect.apply(original, engine, [dataId]);
    });

  return [
    replace(engine, 'runKernel', (original) => {
      const real = original.bind(engine);
      return (...args) => (unseen ? real(...args) : observe(real, ...args));
    }),
    replace(engine, 'customGrad', (original) => (definition) => {
      const [within, operation] = [operationAt(0), original.call(engine, definition)];
      return (...inputs) => {
        const tapes = engine.isTapeOn() ? engine.state.gradientDepth : 0;
        return withoutCustomGradient(definition, within, tapes, inputs) ?? operation(...inputs);
      };
    }),
    // A function may have been given its gradient before the trace began.
    replace(engine, 'runKernelFunc', (original) => (call) => {
      if (!unseen && call.backwardsFunc && !operationAt(0)) top().hasOwnGradient();
      return original.call(engine, call);
    }),
    replace(engine, 'addTapeNode', (original) => (...args) => {
      original.apply(engine, args);
      const node = engine.state.activeTape?.at(-1) as TapeNode;
      node.gradient = reductionGradient(node, args[5]) ?? node.gradient;
      const gradient = gradientOf(node);
      const announce = top().operation();
      node.gradient = (dys) => {
        announce();
        if (!gradient) throw top().refusal(whyNoGradient(node));
        // The engine would make real zeros for an output that the result does not depend on.
        return gradient(dys.map((dy, i) => dy ?? tf.zerosLike(node.outputs[i])));
      };
    }),
    replace(engine, 'makeTensor', (original) => (values, shape, dtype, backend) => {
      if (isDropoutDrawing()) return top().dropoutDraw(shape);
      return original.call(engine, values, shape, dtype, backend);
    }),
    skipDropoutDraws(),
    replace(engine, 'makeVariable', (original) => (...args) => {
      top().createVariable();
      return original.apply(engine, args);
    }),
    replace(tf.Variable.prototype, 'assign', (original) => {
      return function (this: tf.Variable, value: tf.Tensor) {
        top().assign(this);
        original.call(this, value);
      };
    }),
    hookRead('read'),
    hookRead('readSync'),
  ];
}

/** Runs `fn` with `observer` watching. Nothing that it does joins the tape of a gradient around it. */
export function watch<T>(observer: Observer, fn: () => T): T {
  const { state } = engine;
  const { activeTape, gradientDepth, kernelDepth } = state;
  const before = unseen;
  const undo = observers.length === 0 ? installHooks() : [];
  observers.push(observer);
  Object.assign(state, { activeTape: null, gradientDepth: 0, kernelDepth: 0 });
  unseen = false;
  try {
    return fn();
  } finally {
    // The engine frees what a tape saved only after a backward pass that succeeds.
    tf.dispose(state.activeTape?.flatMap((node) => node.saved));
    unseen = before;
    Object.assign(state, { activeTape, gradientDepth, kernelDepth });
    observers.pop();
    for (const restore of undo) restore();
  }
}

export function currentObserver(): Observer | undefined {
  return observers.at(-1);
}

/** Whether a trace or a gradient tape needs to see each operation as a kernel call. */
export function isWatched(): boolean {
  return observers.length > 0 || engine.state.gradientDepth > 0;
}

/**
 * For a traced function: like tf.variableGrads, but with the gradients in order, and undefined where
 * there is none.
 */
export function gradients(
  loss: () => tf.Tensor,
  variables: readonly tf.Variable[],
): { value: tf.Tensor; grads: (tf.Tensor | undefined)[] } {
  const result = tf.engine().gradients(loss, [...variables], undefined, true);
  if (result.grads.every((grad) => !grad)) currentObserver()?.disconnected();
  return result;
}

/** Puts `forward` on the tape as one operation on `inputs`. `backward` gets clones of `needed`. */
export function tapeAsOne(
  name: string,
  inputs: tf.Tensor[],
  needed: tf.Tensor[],
  forward: () => tf.Tensor[],
  backward: (dys: tf.Tensor[], saved: tf.Tensor[]) => tf.Tensor[],
): tf.Tensor[] {
  const outputs = offTape(forward);
  const saved = offTape(() => engine.saveTensorsForBackwardMode(needed));
  const gradient = (dys: tf.Tensor | tf.Tensor[]): object =>
    backward([dys].flat(), [...saved]).map((each) => () => each);
  engine.addTapeNode(name, inputs, outputs, gradient, saved);
  return outputs;
}

export function isVariableData(dataId: object): boolean {
  return Object.values(tf.engine().registeredVariables).some(
    (variable) => variable.dataId === dataId,
  );
}
