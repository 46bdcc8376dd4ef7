import * as tf from '@tensorflow/tfjs';
import { checkChoice, checkNumber } from '../../base/errors';
import { gelu, normalize } from '../fused';
import {
  HEAD_OPTIONS,
  type HeadOptions,
  HeadsLayer,
  type Transform,
  optionalWidth,
} from './attention';
import type { AttendingArgs } from './key-masks';
import { type Shapes, dropped, floats, register } from './layer';
import { type Activation, activationOf, checkFlag, layerArgs, weightSettings } from './settings';

/** The options of `transformerBlock`, with those of every layer. */
export interface TransformerBlockOptions extends HeadOptions {
  /** The inner width of the feed-forward part. By default four times the input's. */
  hiddenUnits?: number;
  /** Of the feed-forward part. By default 'gelu'. */
  activation?: Activation;
  /** Whether each part normalises its input, as by default, or else its residual sum. */
  normFirst?: boolean;
  /** Layer normalisation, as by default, or RMS normalisation, which has no offset. */
  normalization?: 'layer' | 'rms';
  /** Of the normalisation. By default 1e-5. */
  epsilon?: number;
}

const OPTIONS = ['hiddenUnits', 'activation', 'normFirst', 'normalization', 'epsilon'];

interface Pass {
  readonly context?: tf.Tensor;
  readonly masks: NonNullable<AttendingArgs['keyMasks']>;
  readonly dropout: number;
}
type Part = (x: tf.Tensor, pass: Pass) => tf.Tensor;

class TransformerBlock extends HeadsLayer {
  static readonly className = 'HushgradTransformerBlock';
  private readonly settings: {
    hiddenUnits?: number;
    activation: string;
    normFirst: boolean;
    normalization: 'layer' | 'rms';
    epsilon: number;
  };
  private readonly activate: Transform;
  private readonly parts: Part[] = [];

  constructor(options: TransformerBlockOptions) {
    layerArgs('transformerBlock', options, [...HEAD_OPTIONS, ...OPTIONS]);
    super(options);
    const stock = activationOf(options.activation ?? 'gelu');
    const activation = stock.getClassName();
    this.settings = {
      hiddenUnits: optionalWidth('hiddenUnits', options.hiddenUnits),
      activation,
      normFirst: checkFlag('normFirst', options.normFirst ?? true),
      normalization: checkChoice('normalization', options.normalization ?? 'layer', [
        'layer',
        'rms',
      ]),
      epsilon: checkNumber('epsilon', options.epsilon ?? 1e-5, { above: 0 }),
    };
    this.activate = ['gelu', 'gelu_new'].includes(activation)
      ? (x) => gelu(x, { approximate: activation === 'gelu_new' })
      : (x) => stock.apply(x);
  }

  /** Adds `part` with its normalisation and its residual connection. */
  private addPart(name: string, width: number, part: Part): void {
    const { epsilon, normalization, normFirst } = this.settings;
    const centred = normalization === 'layer';
    const vector = (kind: string, start: string): tf.LayerVariable =>
      this.newWeight(`${name}_${kind}`, [width], weightSettings({}, kind, start));
    const [gamma, beta] = [vector('gamma', 'ones'), centred && vector('beta', 'zeros')];
    const norm: Transform = (x) => {
      const scaled = tf.mul(normalize(x, { epsilon, centred }), gamma.read());
      return beta ? tf.add(scaled, beta.read()) : scaled;
    };
    this.parts.push((x, pass) => {
      const sum = tf.add(x, dropped(part(normFirst ? norm(x) : x, pass), pass.dropout));
      return normFirst ? sum : norm(sum);
    });
  }

  override build(inputShape: Shapes): void {
    const [width, contextWidth] = this.takeInputs(inputShape, 2, 3).map((shape) => shape[2]!);
    const attend = this.newAttention('', width, width, width);
    this.addPart('attention', width, (x, { masks, dropout }) =>
      attend(x, x, { mask: masks[0], causal: this.heads.causal, dropout }),
    );
    if (contextWidth) {
      const across = this.newAttention('cross_', width, contextWidth, width);
      this.addPart('cross', width, (x, { context, masks, dropout }) =>
        across(x, context!, { mask: masks[1], causal: false, dropout }),
      );
    }
    const { hiddenUnits = 4 * width } = this.settings;
    const up = this.newProjection('up', width, hiddenUnits);
    const down = this.newProjection('down', hiddenUnits, width);
    this.addPart('feed_forward', width, (x, { dropout }) =>
      down(dropped(this.activate(up(x)), dropout)),
    );
    this.built = true;
  }

  override call(inputs: tf.Tensor | tf.Tensor[], args: AttendingArgs = {}): tf.Tensor {
    return tf.tidy(() => {
      const [x, context] = floats(inputs);
      const dropout = args.training ? this.heads.dropout : 0;
      const pass = { context, masks: args.keyMasks ?? [], dropout };
      return this.parts.reduce((y, part) => part(y, pass), x);
    });
  }

  protected override stored(): object {
    return { ...super.stored(), ...this.settings };
  }
}
register(TransformerBlock);

/**
 * Self-attention and a feed-forward network, each with normalisation and a residual connection.
 * Given [x, context] it is a decoder's block, which attends to the context between the two.
 */
export function transformerBlock(options: TransformerBlockOptions): tf.layers.Layer {
  return new TransformerBlock(options);
}
