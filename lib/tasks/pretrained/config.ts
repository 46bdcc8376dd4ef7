// A model's config.json. Its many fields that do not change the forward pass are ignored.
import { z } from 'zod';
import { FormatError, UnsupportedModelError, describe } from '../../base/errors';
import { readSettings } from './files/json';

export const size = z
  .int()
  .min(1)
  .max(2 ** 31 - 1);
export const rate = z.number().min(0).lt(1);

/** For each setting that changes the network, the values that are implemented. Absence is one. */
export type Implemented = Readonly<Record<string, readonly unknown[]>>;

const FOR_ALL: Implemented = {
  add_cross_attention: [false],
  pruned_heads: [{}, null],
  quantization_config: [null],
};

type Fields = Record<string, unknown>;

/** The arguments of `refine` for a field that must divide another. */
export function divides<Part extends string, Whole extends string>(
  part: Part,
  whole: Whole,
): [(settings: Record<Part | Whole, number>) => boolean, { path: string[]; error: string }] {
  return [
    (settings) => settings[whole] % settings[part] === 0,
    { path: [part], error: `It must divide ${whole}` },
  ];
}

export class Config {
  private readonly fields: Fields;

  constructor(private readonly path: string) {
    this.fields = readSettings(path, z.record(z.string(), z.unknown()), 'a JSON object');
  }

  /** The `model_type`, which must be one of `types`. */
  type<T extends string>(types: readonly T[]): T {
    this.require('model_type', types);
    return this.fields.model_type as T;
  }

  /** The fields that `shape` names, once the model is known to be implemented. */
  read<T>(shape: z.ZodType<T>, implemented: Implemented): T {
    for (const [name, values] of Object.entries({ ...FOR_ALL, ...implemented })) {
      if (this.at(name) !== undefined) this.require(name, values);
    }
    const { data, error } = shape.safeParse(this.fields);
    if (!error) return data;
    const [{ path, message }] = error.issues;
    const name = path.join('.');
    throw new FormatError(
      `${this.path} has ${name} = ${describe(this.at(name))}. ${message}. Restore the file that came with the weights.`,
    );
  }

  /** Dots in `name` lead into objects. */
  private at(name: string): unknown {
    const inside = (value: unknown, field: string): unknown => (value as Fields | null)?.[field];
    return name.split('.').reduce(inside, this.fields);
  }

  private require(name: string, values: readonly unknown[]): void {
    const given = this.at(name);
    if (values.some((value) => JSON.stringify(value) === JSON.stringify(given))) return;
    throw new UnsupportedModelError(
      `${this.path} has ${name} = ${describe(given)}, which is not implemented. ` +
        `Choose a model with ${values.map(describe).join(' or ')}.`,
    );
  }
}
