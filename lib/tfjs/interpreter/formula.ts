/** Element-wise work on many tensors, as one program where the backend runs programs. */
import * as tf from '@tensorflow/tfjs';
import type { Device } from '../../compiler/devices/device';
import { slice } from '../../compiler/graph/layout';
import { input } from '../../compiler/graph/node';
import type { Node } from '../../compiler/graph/node';
import { inOrder, mergeDuplicates, rewrite } from '../../compiler/graph/traversal';
import { compile } from '../../compiler/program/compile';
import type { Program } from '../../compiler/program/compile';
import { activeDeviceBackend } from '../backends';
import type { DeviceBackend } from '../backends/device-backend';
import { isWatched } from '../tracing/engine';
import { interpreter } from './interpreter';
import type { Evaluator } from './interpreter';

interface Input<Step, Value> {
  readonly node: Node;
  readonly get: (step: Step) => Value;
}

interface TensorInput<Step> extends Input<Step, tf.Tensor> {
  readonly temporary: boolean;
}

interface Output<Step> {
  readonly node: Node;
  readonly like: (step: Step) => { readonly shape: number[] };
  readonly take: (step: Step, result: tf.Tensor) => void;
}

interface Inputs<Step> {
  readonly tensors: readonly TensorInput<Step>[];
  readonly numbers: readonly Input<Step, number>[];
}

interface Compiled<Step> extends Inputs<Step> {
  readonly device: Device;
  readonly program: Program;
  /** The program's last input. A device has read it by the time that `run` returns. */
  readonly packed: Float32Array;
}

/**
 * What builds a formula. Every node is a float32 vector, and each input and output says how it is
 * found in a `Step`. The functions outlive the step that they were made for, so they may read only
 * the one that they are given. An input that no output needs is never asked for.
 */
export interface FormulaBuilder<Step> {
  /** The elements of a tensor. */
  read(size: number, get: (step: Step) => tf.Tensor): Node;
  /** The same, for a tensor that is made for one run, and disposed of after it. */
  temporary(size: number, make: (step: Step) => tf.Tensor): Node;
  /** One element. */
  number(get: (step: Step) => number): Node;
  /** Hands `take` a new tensor of the shape of `like`. */
  write(node: Node, like: Output<Step>['like'], take: Output<Step>['take']): void;
  /** Sets a variable, once every input has been read. */
  assign(node: Node, variable: (step: Step) => tf.Variable): void;
}

const vector = (size: number): Node => input({ shape: [size], dtype: 'float32' });

/** A graph that is built once, and run at every step. It holds no tensor. */
export class Formula<Step> implements FormulaBuilder<Step> {
  private readonly tensors: TensorInput<Step>[] = [];
  private readonly numbers: Input<Step, number>[] = [];
  private readonly outputs: Output<Step>[] = [];
  private compiled?: Compiled<Step>;
  private interpreted?: Inputs<Step> & { readonly evaluate: Evaluator };

  constructor(build: (builder: FormulaBuilder<Step>) => void) {
    build(this);
  }

  read(size: number, get: (step: Step) => tf.Tensor): Node {
    const node = vector(size);
    this.tensors.push({ node, get, temporary: false });
    return node;
  }

  temporary(size: number, get: (step: Step) => tf.Tensor): Node {
    const node = vector(size);
    this.tensors.push({ node, get, temporary: true });
    return node;
  }

  number(get: (step: Step) => number): Node {
    const node = vector(1);
    this.numbers.push({ node, get });
    return node;
  }

  write(node: Node, like: Output<Step>['like'], take: Output<Step>['take']): void {
    this.outputs.push({ node, like, take });
  }

  assign(node: Node, variable: (step: Step) => tf.Variable): void {
    this.write(node, variable, (step, result) => {
      try {
        variable(step).assign(result);
      } finally {
        result.dispose();
      }
    });
  }

  run(step: Step): void {
    const { outputs } = this;
    if (outputs.length === 0) return;
    const backend = isWatched() ? undefined : activeDeviceBackend();
    const results = backend ? this.runOn(backend, step) : this.interpret(step);
    for (let i = 0; i < outputs.length; i++) outputs[i].take(step, results[i]);
  }

  private get results(): Node[] {
    return this.outputs.map(({ node }) => node);
  }

  private neededInputs(): Inputs<Step> {
    const needed = new Set(inOrder(this.results));
    const isNeeded = ({ node }: { node: Node }): boolean => needed.has(node);
    return { tensors: this.tensors.filter(isNeeded), numbers: this.numbers.filter(isNeeded) };
  }

  private compileFor(device: Device): Compiled<Step> {
    const { tensors, numbers } = this.neededInputs();
    const packed = new Float32Array(numbers.length);
    const all = vector(numbers.length);
    const replaced = new Map(numbers.map(({ node }, i) => [node, slice(all, [i], [1])]));
    const stacked = rewrite<Node>(
      this.results,
      (node, inputs) => replaced.get(node) ?? (inputs.length > 0 ? { ...node, inputs } : node),
    );
    const shared = [...tensors.map(({ node }) => node), ...(numbers.length > 0 ? [all] : [])];
    const program = compile({ shared, sliced: [], stacked, summed: [] }, device);
    return { device, program, tensors, numbers, packed };
  }

  // A small model's step is mostly this, so it opens no scope, and its numbers are not tensors.
  private runOn(backend: DeviceBackend, step: Step): tf.Tensor[] {
    const device = backend.programDevice;
    if (this.compiled?.device !== device) this.compiled = this.compileFor(device);
    const { program, tensors, numbers, packed } = this.compiled;
    const given: tf.TensorInfo[] = [];
    try {
      for (let i = 0; i < tensors.length; i++) given.push(tensors[i].get(step));
      for (let i = 0; i < numbers.length; i++) packed[i] = numbers[i].get(step);
      if (numbers.length > 0) {
        const shape = [numbers.length];
        given.push({ dataId: backend.write(packed, shape, 'float32'), shape, dtype: 'float32' });
      }
      const engine = tf.engine();
      return backend.run(program, given).map(({ dataId, dtype }, i) => {
        const { shape } = this.outputs[i].like(step);
        return engine.makeTensorFromTensorInfo({ dataId, shape, dtype });
      });
    } finally {
      for (let i = 0; i < given.length; i++) {
        if (i >= tensors.length) backend.disposeData(given[i].dataId);
        else if (tensors[i].temporary) (given[i] as tf.Tensor).dispose();
      }
    }
  }

  private interpret(step: Step): tf.Tensor[] {
    if (!this.interpreted) {
      const needed = this.neededInputs();
      const inputs = [...needed.tensors, ...needed.numbers].map(({ node }) => node);
      const evaluate = interpreter(inputs, mergeDuplicates(this.results), 'throw');
      this.interpreted = { ...needed, evaluate };
    }
    const { tensors, numbers, evaluate } = this.interpreted;
    return tf.tidy(() =>
      evaluate([
        ...tensors.map(({ get }) => get(step)),
        ...numbers.map(({ get }) => tf.scalar(get(step))),
      ]).map((result, i) => tf.reshape(result, this.outputs[i].like(step).shape)),
    );
  }
}
