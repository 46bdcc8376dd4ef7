// A model's config.json. Its many fields that do not change the forward pass are ignored.
import { z } from 'zod';
import { FormatError, UnsupportedModelError, describe } from '../../base/errors';
import { readJson } from '../../base/json-file';

export const size = z.int().min(1);
export const rate = z.number().min(0).lt(1);

/** For each setting that changes the network, the values that are implemented. Absence is one. */
export type Implemented = Readonly<Record<string, readonly unknown[]>>;

const FOR_ALL: Implemented = {
  add_cross_attention: [false],
  pruned_heads: [{}],
  quantization_config: [null],
};

export class Config {
  private readonly fields: Record<string, unknown>;

  constructor(private readonly path: string) {
    const { data } = z.record(z.string(), z.unknown()).safeParse(readJson(path));
    if (!data) throw new FormatError(`${path} must hold a JSON object, as transformers writes it.`);
    this.fields = data;
  }

  /** The fields that `shape` names, once the model is known to be of `type` and implemented. */
  read<T>(type: string, shape: z.ZodType<T>, implemented: Implemented): T {
    this.require('model_type', [type]);
    for (const [name, values] of Object.entries({ ...FOR_ALL, ...implemented })) {
      if (name in this.fields) this.require(name, values);
    }
    const { data, error } = shape.safeParse(this.fields);
    if (!error) return data;
    const [{ path, message }] = error.issues;
    const name = String(path[0]);
    throw new FormatError(
      `${this.path} has ${name} = ${describe(this.fields[name])}. ${message}. Restore the file that came with the weights.`,
    );
  }

  private require(name: string, values: readonly unknown[]): void {
    const given = this.fields[name];
    if (values.some((value) => JSON.stringify(value) === JSON.stringify(given))) return;
    throw new UnsupportedModelError(
      `${this.path} has ${name} = ${describe(given)}, which is not implemented. ` +
        `Choose a model with ${values.map(describe).join(' or ')}.`,
    );
  }
}
