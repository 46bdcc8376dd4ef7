import * as tf from '@tensorflow/tfjs';
import { ConfigurationError, FormatError, describe } from '../../base/errors';
import { indexKey } from '../../base/random';
import { sameShape } from '../../compiler/graph/node';
import { secureDraws } from '../../tfjs/backends';
import { type StoredWeights, openWeights } from './files/open-weights';
import type { Tuning } from './tuning';

/** The variables of a loaded model. Those that are frozen are not `trainable`. */
export interface Loaded {
  readonly variables: readonly tf.Variable[];
  /** The same, by their names in transformers' base model and in PEFT. */
  readonly named: ReadonlyMap<string, tf.Variable>;
  dispose(): void;
}

/** A layer's low-rank update, in PEFT's layout whatever the layer's own is. */
export interface Adapter {
  /** [rank, inputs] */
  readonly a: tf.Variable;
  /** [outputs, rank] */
  readonly b: tf.Variable;
  readonly scale: number;
}

/** Makes each variable that an architecture asks for, from the file or afresh. */
export class Weights {
  private readonly named = new Map<string, tf.Variable>();
  private readonly adapted = new Set<string>();

  private constructor(
    private readonly file: StoredWeights,
    private readonly prefix: string,
    readonly tuning: Tuning,
  ) {}

  /**
   * Builds a model over the weights in `folder`, whose names start with `prefix` if they were saved
   * with a head. If that fails, no variable is left.
   */
  static load<T>(
    folder: string,
    prefix: string,
    tuning: Tuning,
    build: (weights: Weights) => T,
  ): T & Loaded {
    const weights = new Weights(openWeights(folder), prefix, tuning);
    const { named } = weights;
    const dispose = (): void => named.forEach((variable) => variable.dispose());
    try {
      const model = build(weights);
      weights.checkTargets();
      return { ...model, variables: [...named.values()], named, dispose };
    } catch (error) {
      dispose();
      throw error;
    } finally {
      weights.file.close();
    }
  }

  /** A weight of the base model. */
  pretrained(name: string, shape: number[]): tf.Variable {
    return this.add(name, !this.tuning.lora, () => {
      const values = this.stored(name, shape);
      if (values) return values;
      throw new FormatError(
        `${this.file.path} has no tensor ${describe(name)}, which config.json calls for. Use the two files of one model.`,
      );
    });
  }

  /** A weight of the task's head. It is always trained, and starts as normal draws unless it is stored. */
  head(name: string, shape: number[], stddev: number): tf.Variable {
    const key = indexKey(this.tuning.key, this.named.size);
    return this.add(
      name,
      true,
      () => this.stored(name, shape) ?? secureDraws().gaussian(key, shape, 1).mul(stddev),
    );
  }

  /** The adapter of a dense layer, if it is a target. As in PEFT, it starts with no effect. */
  adapter(layer: string, inputs: number, outputs: number): Adapter | undefined {
    const { lora, key } = this.tuning;
    const targets = lora?.targets.filter((target) => `.${layer}`.endsWith(`.${target}`));
    if (!lora || !targets?.length) return undefined;
    for (const target of targets) this.adapted.add(target);
    const uniform = (): tf.Tensor =>
      secureDraws().uniform(indexKey(key, this.named.size), [lora.rank, inputs]);
    return {
      a: this.add(`${layer}.lora_A.weight`, true, () =>
        uniform()
          .sub(0.5)
          .mul(2 / Math.sqrt(inputs)),
      ),
      b: this.add(`${layer}.lora_B.weight`, true, () => tf.zeros([outputs, lora.rank])),
      scale: lora.alpha / lora.rank,
    };
  }

  private add(name: string, trainable: boolean, values: () => tf.Tensor): tf.Variable {
    // The engine's own names, as those of the file would keep a model from being loaded twice.
    const variable = tf.tidy(() => tf.variable(values(), trainable));
    this.named.set(name, variable);
    return variable;
  }

  private stored(name: string, shape: number[]): tf.Tensor | undefined {
    // The first BERT files kept TensorFlow's names for a normalisation's weights.
    const older = name.replace(/(?<=LayerNorm\.)\w+$/, (end) =>
      end === 'bias' ? 'beta' : 'gamma',
    );
    for (const spelling of [name, older].flatMap((each) => [this.prefix + each, each])) {
      const found = this.file.shapeOf(spelling);
      if (!found) continue;
      if (sameShape(found, shape)) return this.file.read(spelling);
      throw new FormatError(
        `${describe(spelling)} in ${this.file.path} has shape ${describe(found)}, but config.json ` +
          `and the options call for ${describe(shape)}. Use those of the model that was saved.`,
      );
    }
    return undefined;
  }

  private checkTargets(): void {
    const missed = this.tuning.lora?.targets.find((target) => !this.adapted.has(target));
    if (missed === undefined) return;
    throw new ConfigurationError(
      `method.targets has ${describe(missed)}, but the name of no dense layer of this model ends so. Remove or correct it.`,
    );
  }
}
