import { totalmem } from 'node:os';
import * as tf from '@tensorflow/tfjs';
import {
  ConfigurationError,
  FormatError,
  UnsupportedModelError,
  describe,
} from '../../base/errors';
import { indexKey } from '../../base/random';
import { sameShape, sizeOf } from '../../compiler/graph/node';
import { secureDraws } from '../../tfjs/backends';
import { type StoredWeights, openWeights } from './files/open-weights';
import type { Tuning } from './tuning';

/** The order of the axes of a dense layer's weight. */
export type Layout = 'out-in' | 'in-out';

/** A variable, and what saving needs to know of it. */
export interface Part {
  readonly variable: tf.Variable;
  /** A `base` weight is the pretrained model's. The `head` is always trained, and saved whole. */
  readonly role: 'base' | 'adapter' | 'head';
  /**
   * Its name in the files of the network's transformers class. That of a pooled classifier's head
   * is the name in sentence-transformers' Dense module.
   */
  readonly savedName: string;
  /** Its name among that class's parameters in memory, by which PEFT saves it after `base_model.model.`. */
  readonly moduleName: string;
  /** The tensor that it was read from, unless it is new. */
  readonly storedName?: string;
}

/** A layer's low-rank update, scale · B · A, in PEFT's layout whatever the layer's own is. */
export interface Adapter {
  /** [rank, inputs] */
  readonly a: tf.Variable;
  /** [outputs, rank] */
  readonly b: tf.Variable;
  readonly scale: number;
  /** The frozen weight that it updates, and that weight's layout. */
  readonly weight: tf.Variable;
  readonly layout: Layout;
  /** The layer's full name in memory, as PEFT's `target_modules` can give it. */
  readonly moduleName: string;
}

/** The variables of a loaded model. Those that are frozen are not `trainable`. */
export interface Loaded {
  readonly variables: readonly tf.Variable[];
  /** The same, by their names in the files of transformers' base model, with PEFT's endings. */
  readonly named: ReadonlyMap<string, tf.Variable>;
  /** The same, by the same names, with their roles and their full names. */
  readonly parts: ReadonlyMap<string, Part>;
  /** By the name of the adapted layer, as in `named` without `.weight`. */
  readonly adapters: ReadonlyMap<string, Adapter>;
  dispose(): void;
}

export interface Naming {
  /** What the names of the base model's weights start with in a model that has a head. */
  readonly prefix: string;
  /** Whether the model is saved as the base model, and so without that prefix. */
  readonly bare: boolean;
  /** From a name in the base model's files to transformers' name in memory, where they differ. */
  readonly inMemory?: (name: string) => string;
}

export type Names = Pick<Part, 'savedName' | 'moduleName'>;

/** Reading would take minutes, and then the system would end the process with no message. */
function checkFitsInMemory(file: StoredWeights): void {
  const bytes = file.names.reduce((sum, name) => sum + 4 * sizeOf(file.shapeOf(name)!), 0);
  // A device's memory is its own, and the device says when it is full.
  if (bytes <= totalmem() || tf.getBackend() === 'cuda') return;
  const gigabytes = (count: number): string => `${(count / 1e9).toFixed(1)} GB`;
  throw new UnsupportedModelError(
    `The weights in ${file.path} take ${gigabytes(bytes)} as float32, and this machine has ` +
      `${gigabytes(totalmem())} of memory. Choose a smaller model.`,
  );
}

/** Makes each variable that an architecture asks for, from the file or afresh. */
export class Weights {
  private readonly parts = new Map<string, Part>();
  private readonly adapters = new Map<string, Adapter>();
  private readonly matched = new Set<string>();

  private constructor(
    private readonly file: StoredWeights,
    private readonly naming: Naming,
    private readonly tuning: Tuning,
  ) {}

  /** Builds a model over the weights in `folder`. If that fails, no variable is left. */
  static load<T>(
    folder: string,
    naming: Naming,
    tuning: Tuning,
    build: (weights: Weights) => T,
  ): [T, Loaded] {
    const weights = new Weights(openWeights(folder), naming, tuning);
    const { parts, adapters } = weights;
    const dispose = (): void => parts.forEach(({ variable }) => variable.dispose());
    try {
      checkFitsInMemory(weights.file);
      const model = build(weights);
      weights.checkMethod();
      const named = new Map([...parts].map(([name, { variable }]) => [name, variable]));
      return [model, { variables: [...named.values()], named, parts, adapters, dispose }];
    } catch (error) {
      dispose();
      throw error;
    } finally {
      weights.file.close();
    }
  }

  /** The shape of a tensor in the file, or undefined if it has none of that name. */
  shapeOf(name: string): readonly number[] | undefined {
    const stored = this.find(name);
    return stored === undefined ? undefined : this.file.shapeOf(stored);
  }

  /** A weight of the base model. */
  pretrained(name: string, shape: number[]): tf.Variable {
    return this.base(name, shape, this.inBase(name), this.stored(name));
  }

  /**
   * A language model's table of tokens, and a function that gives its output layer. If they are
   * tied, they are one variable, which a file may hold under either name.
   */
  tables(name: string, shape: number[], tied: boolean): [tf.Variable, () => tf.Variable] {
    const output = 'lm_head.weight';
    if (!tied) {
      const read = (): tf.Variable =>
        this.base(output, shape, { savedName: output, moduleName: output }, this.stored(output));
      return [this.pretrained(name, shape), read];
    }
    const copy = this.find(output);
    const stored = this.find(name) ?? copy ?? this.stored(name);
    const table = this.base(name, shape, this.inBase(name), stored);
    const differs = (other: string): boolean =>
      tf.tidy(() => this.read(other, shape).notEqual(table).any().dataSync()[0] === 1);
    if (copy !== undefined && copy !== stored && differs(copy)) {
      throw new FormatError(
        `config.json ties the output layer to the table of tokens, but ${this.file.path} has a ` +
          `different ${describe(copy)}. Set tie_word_embeddings to false.`,
      );
    }
    return [table, () => table];
  }

  /** A weight of the task's head. It is the stored one, or starts as normal draws of that deviation. */
  head(name: string, shape: number[], start: 'stored' | number, names?: Names): tf.Variable {
    const storedName = start === 'stored' ? this.stored(name) : undefined;
    const key = indexKey(this.tuning.key, this.parts.size);
    const part = { role: 'head', savedName: name, moduleName: name, ...names, storedName } as const;
    return this.add(name, part, true, () => {
      if (start === 'stored') return this.read(storedName!, shape);
      return start === 0 ? tf.zeros(shape) : secureDraws().gaussian(key, shape, 1).mul(start);
    });
  }

  /** The adapter of a dense layer, if it is a target. As in PEFT, it starts with no effect. */
  adapter(
    layer: string,
    [inputs, outputs]: readonly [number, number],
    layout: Layout,
  ): Adapter | undefined {
    const { lora, key } = this.tuning;
    const { savedName, moduleName } = this.inBase(layer);
    const targets = lora?.targets.filter((target) =>
      [savedName, moduleName].some((name) => `.${name}`.endsWith(`.${target}`)),
    );
    if (!lora || !targets?.length) return undefined;
    for (const target of targets) this.matched.add(target);
    const factor = (name: string, values: () => tf.Tensor): tf.Variable =>
      this.add(name, { role: 'adapter', ...this.inBase(name) }, true, values);
    const adapter = {
      a: factor(`${layer}.lora_A.weight`, () =>
        secureDraws()
          .uniform(indexKey(key, this.parts.size), [lora.rank, inputs])
          .sub(0.5)
          .mul(2 / Math.sqrt(inputs)),
      ),
      b: factor(`${layer}.lora_B.weight`, () => tf.zeros([outputs, lora.rank])),
      scale: lora.alpha / lora.rank,
      weight: this.parts.get(`${layer}.weight`)!.variable,
      layout,
      moduleName,
    };
    this.adapters.set(layer, adapter);
    return adapter;
  }

  /** The full names of what the base model calls `name`. */
  inBase(name: string): Names {
    const { prefix, bare, inMemory } = this.naming;
    const start = bare ? '' : prefix;
    return { savedName: start + name, moduleName: start + (inMemory?.(name) ?? name) };
  }

  private base(name: string, shape: number[], names: Names, storedName: string): tf.Variable {
    const { method } = this.tuning;
    const trainable = method === 'full' || (method === 'bias' && name.endsWith('.bias'));
    const part = { role: 'base', ...names, storedName } as const;
    return this.add(name, part, trainable, () => this.read(storedName, shape));
  }

  private add(
    name: string,
    part: Omit<Part, 'variable'>,
    trainable: boolean,
    values: () => tf.Tensor,
  ): tf.Variable {
    // The engine's own names, as those of the file would keep a model from being loaded twice.
    const variable = tf.tidy(() => tf.variable(values(), trainable));
    this.parts.set(name, { variable, ...part });
    return variable;
  }

  private find(name: string): string | undefined {
    const { prefix, inMemory } = this.naming;
    // The first BERT files kept TensorFlow's names for a normalisation's weights.
    const older = name.replace(/(?<=LayerNorm\.)\w+$/, (end) =>
      end === 'bias' ? 'beta' : 'gamma',
    );
    return [name, older, inMemory?.(name) ?? name]
      .flatMap((each) => [prefix + each, each])
      .find((spelling) => this.file.shapeOf(spelling));
  }

  private stored(name: string): string {
    const found = this.find(name);
    if (found !== undefined) return found;
    throw new FormatError(
      `${this.file.path} has no tensor ${describe(name)}, which config.json calls for. Use the files of one model.`,
    );
  }

  private read(stored: string, shape: number[]): tf.Tensor {
    const found = this.file.shapeOf(stored)!;
    if (sameShape(found, shape)) return this.file.read(stored);
    throw new FormatError(
      `${describe(stored)} in ${this.file.path} has shape ${describe(found)}, but config.json ` +
        `and the options call for ${describe(shape)}. Use those of the model that was saved.`,
    );
  }

  private checkMethod(): void {
    const { method, lora } = this.tuning;
    const missed = lora?.targets.find((target) => !this.matched.has(target));
    if (missed !== undefined) {
      throw new ConfigurationError(
        `method.targets has ${describe(missed)}, but the name of no dense layer that can be adapted ends so. Remove or correct it.`,
      );
    }
    const learns = ({ role, variable }: Part): boolean => role === 'base' && variable.trainable;
    if (method === 'bias' && ![...this.parts.values()].some(learns)) {
      throw new ConfigurationError(
        "method is 'bias', but this model has no biases. Use 'lora' or 'full'.",
      );
    }
  }
}
