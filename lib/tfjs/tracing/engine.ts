/** The hooks into TensorFlow.js's engine, through which a trace sees and answers what a function does. */
import * as tf from '@tensorflow/tfjs';
import type { KernelCall } from '../../compiler/graph/node';
import type { TapeNode, TapeState } from '../backends/tape';
import { gradientOf } from './gradients';
import { reductionGradient } from './reduction-gradients';
import { replace } from './replace';

export type KernelResult = tf.Tensor | tf.Tensor[];

/** What a function does to the engine while it is watched. An observer objects by throwing. */
export interface Observer {
  /** Gives the result of a call. `run` calls the real kernel, on any tensors in the inputs' places. */
  kernel(
    call: KernelCall,
    inputs: tf.Tensor[],
    run: (inputs: tf.Tensor[]) => KernelResult,
  ): KernelResult;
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

/** What the engine does with a kernel's call under a gradient. The observer sees the saved clones. */
function tape(name: string, inputs: Inputs, result: KernelResult, attrs?: tf.NamedAttrMap): void {
  const outputs = Array.isArray(result) ? result : [result];
  const needed = engine.getTensorsForGradient(name, inputs, outputs);
  // Only a gradient of a gradient needs the clones themselves on the tape.
  const saved = offTape(() =>
    engine.state.gradientDepth > 1
      ? engine.saveTensorsForBackwardMode(needed)
      : needed.map((tensor) => tf.keep(top().copy(tensor))),
  );
  engine.addTapeNode(name, inputs, outputs, null, saved, attrs);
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
    replace(engine, 'runKernel', (original) => (name, inputs, attrs) => {
      if (unseen) return original.call(engine, name, inputs, attrs);
      const named = inputs as tf.NamedTensorMap;
      const keys = Object.keys(inputs).filter((key) => named[key]);
      const inputNames = Array.isArray(inputs) ? undefined : keys;
      const run = (tensors: tf.Tensor[]): KernelResult => {
        const given = inputNames
          ? { ...named, ...Object.fromEntries(keys.map((key, i) => [key, tensors[i]])) }
          : tensors;
        return unwatched(() => original.call(engine, name, given, attrs));
      };
      const tensors = keys.map((key) => named[key]);
      const result = top().kernel({ name, attrs, inputNames }, tensors, run);
      if (engine.isTapeOn()) tape(name, inputs, result, attrs);
      return result;
    }),
    replace(engine, 'addTapeNode', (original) => (...args) => {
      original.apply(engine, args);
      const node = engine.state.activeTape?.at(-1) as TapeNode;
      node.gradient = reductionGradient(node, args[5]) ?? node.gradient;
      const gradient = gradientOf(node);
      const announce = top().operation();
      node.gradient = (dys) => {
        announce();
        if (!gradient) throw new Error(`TensorFlow.js has no gradient for ${node.kernelName}`);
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
  return tf.engine().gradients(loss, [...variables], undefined, true);
}

export function isVariableData(dataId: object): boolean {
  return Object.values(tf.engine().registeredVariables).some(
    (variable) => variable.dataId === dataId,
  );
}
