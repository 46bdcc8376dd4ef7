import * as tf from '@tensorflow/tfjs';
import { ConfigurationError, checkInteger, checkNumber } from '../../base/errors';
import { attention } from '../fused';
import { type AttendingArgs, AttendingLayer } from './key-masks';
import { type Shapes, affine, floats, register } from './layer';
import {
  type Constraint,
  type Initializer,
  type LayerArgs,
  type Regularizer,
  type WeightSettings,
  checkFlag,
  layerArgs,
  weightOptions,
  weightSettings,
} from './settings';

/** What `multiHeadAttention` and `transformerBlock` both take. */
export interface HeadOptions extends LayerArgs {
  /** How many heads there are. */
  numHeads: number;
  /** The width of each head. By default the input's width divided by `numHeads`. */
  keyDim?: number;
  /** Whether a position sees no later one. The default is false. */
  causal?: boolean;
  /** The rate of dropout in training. By default 0. */
  dropout?: number;
  /** Whether each projection has a bias. The default is true. */
  useBias?: boolean;
  /** Of each projection's kernel. By default 'glorotUniform'. */
  kernelInitializer?: Initializer;
  /** A penalty on each kernel. */
  kernelRegularizer?: Regularizer;
  /** A constraint on each kernel. */
  kernelConstraint?: Constraint;
  /** Of each projection's bias. By default zeros. */
  biasInitializer?: Initializer;
  /** A penalty on each bias. */
  biasRegularizer?: Regularizer;
  /** A constraint on each bias. */
  biasConstraint?: Constraint;
}

/** The options of `multiHeadAttention`, with those of every layer. */
export interface MultiHeadAttentionOptions extends HeadOptions {
  /** The width of the output. By default that of the queries. */
  outputDim?: number;
}

export const HEAD_OPTIONS = [
  'numHeads',
  'keyDim',
  'causal',
  'dropout',
  'useBias',
  ...weightOptions('kernel', 'bias'),
];

export type Transform = (x: tf.Tensor) => tf.Tensor;
export type Attend = (
  x: tf.Tensor,
  context: tf.Tensor,
  options: { mask?: tf.Tensor; causal: boolean; dropout: number },
) => tf.Tensor;

export const optionalWidth = (name: string, value?: number): number | undefined =>
  value === undefined ? undefined : checkInteger(name, value, { min: 1 });

/** A layer that is made of projections and attention heads. */
export abstract class HeadsLayer extends AttendingLayer {
  protected readonly heads: Required<
    Pick<HeadOptions, 'numHeads' | 'causal' | 'dropout' | 'useBias'>
  > & { keyDim?: number };
  private readonly kernels: WeightSettings;
  private readonly biases: WeightSettings;

  constructor(options: HeadOptions) {
    super(options);
    this.heads = {
      numHeads: checkInteger('numHeads', options.numHeads, { min: 1 }),
      keyDim: optionalWidth('keyDim', options.keyDim),
      causal: checkFlag('causal', options.causal ?? false),
      dropout: checkNumber('dropout', options.dropout ?? 0, { min: 0, below: 1 }),
      useBias: checkFlag('useBias', options.useBias ?? true),
    };
    this.kernels = weightSettings(options, 'kernel', 'glorotUniform');
    this.biases = weightSettings(options, 'bias', 'zeros');
  }

  protected newProjection(name: string, from: number, to: number): Transform {
    const kernel = this.newWeight(`${name}_kernel`, [from, to], this.kernels);
    const bias = this.heads.useBias ? this.newWeight(`${name}_bias`, [to], this.biases) : undefined;
    return (x) => affine(x, kernel, bias);
  }

  protected newAttention(prefix: string, width: number, context: number, units: number): Attend {
    const { numHeads, keyDim = width / numHeads } = this.heads;
    if (!Number.isInteger(keyDim)) {
      throw new ConfigurationError(
        `${this.name} cannot divide a width of ${width} among ${numHeads} heads. Change numHeads, or give keyDim.`,
      );
    }
    const inner = numHeads * keyDim;
    const query = this.newProjection(`${prefix}query`, width, inner);
    const key = this.newProjection(`${prefix}key`, context, inner);
    const value = this.newProjection(`${prefix}value`, context, inner);
    const output = this.newProjection(`${prefix}output`, inner, units);
    const split: Transform = (x) => tf.reshape(x, [...x.shape.slice(0, 2), numHeads, keyDim]);
    return (x, seen, { mask, ...options }) => {
      const mixed = attention(split(query(x)), split(key(seen)), split(value(seen)), {
        ...options,
        mask: mask && tf.expandDims(tf.cast(mask, 'float32'), 1),
      });
      return output(tf.reshape(mixed, [...x.shape.slice(0, 2), inner]));
    };
  }

  override computeOutputShape(inputShape: Shapes): tf.Shape {
    return inputShape.flat().slice(0, 3);
  }

  protected stored(): object {
    return { ...this.heads, ...this.kernels.config, ...this.biases.config };
  }
}

class MultiHeadAttention extends HeadsLayer {
  static readonly className = 'HushgradMultiHeadAttention';
  private readonly outputDim?: number;
  private attend?: Attend;

  constructor(options: MultiHeadAttentionOptions) {
    layerArgs('multiHeadAttention', options, [...HEAD_OPTIONS, 'outputDim']);
    super(options);
    this.outputDim = optionalWidth('outputDim', options.outputDim);
  }

  override build(inputShape: Shapes): void {
    const [width, context = width] = this.takeInputs(inputShape, 2, 3).map((shape) => shape[2]!);
    this.attend = this.newAttention('', width, context, this.outputDim ?? width);
    this.built = true;
  }

  override computeOutputShape(inputShape: Shapes): tf.Shape {
    const [batch, positions, width] = super.computeOutputShape(inputShape);
    return [batch, positions, this.outputDim ?? width];
  }

  override call(inputs: tf.Tensor | tf.Tensor[], args: AttendingArgs = {}): tf.Tensor {
    return tf.tidy(() => {
      const [x, context = x] = floats(inputs);
      const { causal, dropout } = this.heads;
      const mask = args.keyMasks?.at(-1);
      return this.attend!(x, context, { mask, causal, dropout: args.training ? dropout : 0 });
    });
  }

  protected override stored(): object {
    return { ...super.stored(), outputDim: this.outputDim };
  }
}
register(MultiHeadAttention);

/**
 * Multi-head attention (Vaswani et al. 2017) over [batch, positions, width]. One input attends to
 * itself, and of [queries, context] the first attends to the second. Masked keys are not seen.
 */
export function multiHeadAttention(options: MultiHeadAttentionOptions): tf.layers.Layer {
  return new MultiHeadAttention(options);
}
