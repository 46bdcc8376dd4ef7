/**
 * Gives an attending layer the mask of each of its inputs. TensorFlow.js hands a layer only its
 * first input's mask, leaves another branch's in its place if there is none, and loses masks in
 * nested models. So each input gets a probe, which runs just before the layer. A probe is among the
 * inputs of the layer's symbolic output, which the executor follows, and in no node of the model, so
 * it is never listed or saved.
 */
import * as tf from '@tensorflow/tfjs';
import { ConfigurationError, UnsupportedModelError } from '../../base/errors';
import { OwnLayer } from './layer';
import { type MaskOrigin, maskOrigin } from './mask-origin';

type Mask = tf.Tensor | undefined;
type Inputs = Parameters<tf.layers.Layer['apply']>[0];

export interface AttendingArgs {
  training?: boolean;
  /** For each input, [batch, positions], and zero at padding. */
  keyMasks?: Mask[];
}

interface Finding {
  readonly mask: Mask;
  /** The model's input, where the sequence came from one and no layer since has made a mask. */
  readonly input?: tf.SymbolicTensor;
}

/** By a probe's output, which only stands for what the probe has found. */
const findings = new WeakMap<object, Finding>();

const fits = (mask: Mask | null, x: tf.Tensor): mask is tf.Tensor =>
  Boolean(mask) && tf.util.arraysEqual(mask!.shape, x.shape.slice(0, 2));

class MaskProbe extends tf.layers.Layer {
  static readonly className = 'MaskProbe';
  override supportsMasking = true;
  private settle?: (carried: Mask) => void;

  constructor(
    private readonly owner: string,
    private readonly origin?: MaskOrigin,
  ) {
    super({ name: 'mask_probe' });
  }

  /** The mask of an outer model stays among the arguments of all the layers of a nested one. */
  private inherited(input: tf.Tensor, latest: Mask): Mask {
    // Ids count up. A mask that is younger than the input is another branch's, unless both came
    // from one layer.
    if (!latest || (latest.id > input.id && !input.kerasMask)) return undefined;
    if (!latest.isDisposed) return latest;
    throw new UnsupportedModelError(
      `TensorFlow.js cannot carry a mask from one nested model to ${this.owner} in another. ` +
        'Put the layer that makes the mask in the outer model, or in the same one.',
    );
  }

  override call([x, source]: tf.Tensor[], { mask }: { mask?: Mask | Mask[] } = {}): tf.Tensor {
    const [output, latest] = [tf.clone(x), [mask].flat()[0]];
    const recovered = (): Mask => {
      if (!this.origin) return undefined;
      if (this.origin.maker) return this.origin.maker.computeMask(source) as Mask;
      return this.inherited(source, fits(latest, x) ? latest : undefined);
    };
    this.settle = (carried) => {
      const found = carried ?? recovered();
      const input = carried || this.origin?.maker ? undefined : this.origin?.tensor;
      findings.set(output, { mask: fits(found, x) ? found : undefined, input });
    };
    return output;
  }

  /** The executor's call comes after `call` and any other, with a list of the inputs' true masks. */
  override computeMask(_: unknown, masks?: tf.Tensor | tf.Tensor[]): tf.Tensor {
    if (Array.isArray(masks)) this.settle?.(masks[0]);
    return null as never;
  }
}

function probeOf(owner: string, input: tf.SymbolicTensor): tf.SymbolicTensor {
  const origin = maskOrigin(input);
  const [probe, inputs] = [new MaskProbe(owner, origin), origin ? [input, origin.tensor] : [input]];
  const output = new tf.SymbolicTensor('float32', input.shape, probe, inputs, {}, probe.name);
  // Applying the probe would add it to the nodes of the layers before it.
  probe.inboundNodes.push({ inputTensors: inputs, outputTensors: [output] } as never);
  return Object.assign(output, { nodeIndex: 0, tensorIndex: 0 });
}

/** A layer whose `call` gets `AttendingArgs`. Its output has the positions of its first input. */
export abstract class AttendingLayer extends OwnLayer {
  readonly attends = true;

  /** Outside a model, `mask` is the first input's, or a list with an entry for each input. */
  private givenMasks(inputs: tf.Tensor[], mask?: Mask | Mask[]): Mask[] {
    return inputs.map((x, i) => {
      const own = [mask].flat()[i] ?? undefined;
      if (own === undefined || fits(own, x)) return own;
      throw new ConfigurationError(
        `A mask for ${this.name} must have the shape [batch, positions] of its input.`,
      );
    });
  }

  private probedMasks(probes: object[]): Mask[] {
    const found = probes.map((probe) => findings.get(probe)!);
    const outer = found.filter(({ input }) => input);
    if (outer.some(({ mask }) => mask) && outer.some(({ input }) => input !== outer[0].input)) {
      throw new UnsupportedModelError(
        `TensorFlow.js gives a nested model the mask of its first input alone, and ${this.name} ` +
          'needs those of two. Apply this layer in the outer model.',
      );
    }
    return found.map(({ mask }) => mask);
  }

  override apply(inputs: Inputs, kwargs?: Record<string, unknown>): Inputs {
    const all = [inputs].flat();
    if (all.every((input) => input instanceof tf.SymbolicTensor)) {
      const output = super.apply(inputs, kwargs) as tf.SymbolicTensor;
      const probes = all.map((input) => probeOf(this.name, input));
      return Object.assign(output, { inputs: [...all, ...probes] });
    }
    const own = all.filter((input) => !findings.has(input)) as tf.Tensor[];
    const keyMasks =
      own.length < all.length
        ? this.probedMasks(all.slice(own.length))
        : this.givenMasks(own, kwargs?.mask as Mask);
    return super.apply(own, { ...kwargs, keyMasks });
  }
}
