/** Every use that tracing makes of the internals of TensorFlow.js's engine. */
import * as tf from '@tensorflow/tfjs';
import type { KernelCall } from '../../compiler/graph/node';
import type { TapeNode, TapeState } from '../backends/tape';
import { gradientOf } from './gradients';
import { replace } from './replace';

/** What a function does to the engine while it is watched. An observer objects by throwing. */
export interface Observer {
  kernel(call: KernelCall, inputs: tf.Tensor[], outputs: tf.Tensor[]): void;
  /** `tf.dropout` drew these values, uniform on [0, 1). */
  dropoutDraw(values: tf.Tensor): void;
  read(dataId: object): void;
  assign(variable: tf.Variable): void;
  createVariable(): void;
  /** Called as an operation joins the tape. The function it returns is called before its gradient. */
  operation(): () => void;
}

interface Engine {
  state: TapeState & { scopeStack: { name: string }[] };
  runKernel(
    name: string,
    inputs: tf.NamedTensorMap | tf.Tensor[],
    attrs?: tf.NamedAttrMap,
  ): tf.Tensor | tf.Tensor[];
  addTapeNode(...args: unknown[]): void;
  endScope(result: unknown): void;
  makeVariable(...args: unknown[]): tf.Variable;
  read(dataId: object): Promise<unknown>;
  readSync(dataId: object): tf.TypedArray;
}

const engine = (): Engine => tf.engine() as unknown as Engine;

/** A trace may start inside another; only the innermost one sees what happens. */
const observers: Observer[] = [];

function installHooks(): (() => void)[] {
  const target = engine();
  const top = (): Observer => observers[observers.length - 1];
  let inKernel = false;
  // Before a kernel call returns, the engine clones what the backward pass will need.
  let clones: [source: tf.Tensor, clone: tf.Tensor][] = [];

  const hookRead = (name: 'read' | 'readSync'): (() => void) =>
    replace(target, name, (original) => (dataId: object) => {
      if (!inKernel) top().read(dataId);
      return Reflect.apply(original, target, [dataId]);
    });

  return [
    replace(target, 'runKernel', (original) => (name, inputs, attrs) => {
      if (inKernel) {
        const result = original.call(target, name, inputs, attrs);
        if (name === 'Identity')
          clones.push([(inputs as tf.NamedTensorMap).x, result as tf.Tensor]);
        return result;
      }
      let outputs;
      try {
        clones = [];
        inKernel = true;
        outputs = original.call(target, name, inputs, attrs);
      } finally {
        inKernel = false;
      }
      const given = Object.entries(inputs).filter(([, tensor]) => tensor);
      const inputNames = Array.isArray(inputs) ? undefined : given.map(([key]) => key);
      top().kernel(
        { name, attrs, inputNames },
        given.map(([, tensor]) => tensor),
        [outputs].flat(),
      );
      for (const [source, clone] of clones.filter(([, clone]) => clone.kept)) {
        top().kernel({ name: 'Identity', attrs: undefined, inputNames: ['x'] }, [source], [clone]);
      }
      return outputs;
    }),
    replace(target, 'addTapeNode', (original) => (...args) => {
      original.apply(target, args);
      const node = target.state.activeTape?.at(-1) as TapeNode;
      const gradient = gradientOf(node);
      const announce = top().operation();
      node.gradient = (dys) => {
        announce();
        if (!gradient) throw new Error(`TensorFlow.js has no gradient for ${node.kernelName}`);
        return gradient(dys);
      };
    }),
    replace(target, 'endScope', (original) => (result) => {
      const [outer, inner] = target.state.scopeStack.slice(-2).map(({ name }) => name);
      if (result && outer === 'dropout__op' && inner === 'randomUniform__op')
        top().dropoutDraw(result as tf.Tensor);
      original.call(target, result);
    }),
    replace(target, 'makeVariable', (original) => (...args) => {
      top().createVariable();
      return original.apply(target, args);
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

/** Runs `fn` with `observer` watching. */
export function watch<T>(observer: Observer, fn: () => T): T {
  const undo = observers.length === 0 ? installHooks() : [];
  observers.push(observer);
  try {
    return fn();
  } finally {
    observers.pop();
    for (const restore of undo) restore();
  }
}

export function currentObserver(): Observer | undefined {
  return observers.at(-1);
}

/** Whether a trace or a gradient tape needs to see each operation as a kernel call. */
export function isWatched(): boolean {
  return observers.length > 0 || engine().state.gradientDepth > 0;
}

/** Like tf.variableGrads, but with the gradients in order, and undefined where there is none. */
export function gradients(
  loss: () => tf.Tensor,
  variables: readonly tf.Variable[],
): { value: tf.Tensor; grads: (tf.Tensor | undefined)[] } {
  try {
    return tf.engine().gradients(loss, [...variables], undefined, true);
  } catch (error) {
    // The engine frees what its tape saved only after a backward pass that succeeds.
    const { state } = engine();
    if (state.gradientDepth === 0) {
      tf.dispose(state.activeTape?.flatMap((node) => node.saved));
      state.activeTape = null;
    }
    throw error;
  }
}

export function isVariableData(dataId: object): boolean {
  return Object.values(tf.engine().registeredVariables).some(
    (variable) => variable.dataId === dataId,
  );
}
