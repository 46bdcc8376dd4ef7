import * as tf from '@tensorflow/tfjs';
import { ConfigurationError, checkChoice, describe } from '../base/errors';
import { type Spec, isNumeric } from '../compiler/graph/node';

/** Checks that `args` are tensors with a common leading axis, and returns its length. */
export function checkBatch(owner: string, args: readonly unknown[]): number {
  if (args.length === 0)
    throw new ConfigurationError(`${owner} needs at least one tensor, with one entry an example.`);
  const lengths = args.map((arg, i) => {
    if (!(arg instanceof tf.Tensor) || arg.isDisposed) {
      const given =
        arg instanceof tf.Tensor ? 'a disposed one' : describe(arg?.constructor?.name ?? arg);
      throw new ConfigurationError(`Argument ${i} of ${owner} must be a tensor, got ${given}.`);
    }
    if (arg.rank === 0 || !isNumeric({ shape: arg.shape.slice(1), dtype: arg.dtype })) {
      throw new ConfigurationError(
        `Argument ${i} of ${owner} must be float32, int32 or bool, with a leading batch axis and at least one value an example. Got ${arg.dtype} of rank ${arg.rank}.`,
      );
    }
    return arg.shape[0];
  });
  // The lengths stay out of the message: the size of a sampled batch is private.
  const odd = lengths.findIndex((length) => length !== lengths[0]);
  if (odd >= 0)
    throw new ConfigurationError(
      `Arguments 0 and ${odd} of ${owner} differ in the length of their first axis.`,
    );
  return lengths[0];
}

/** Checks the shapes and types that stand for one example's arguments. */
export function checkExample(owner: string, example: readonly unknown[]): Spec[] {
  const form = "{ shape, dtype }, such as { shape: [28, 28], dtype: 'float32' }";
  if (example.length === 0)
    throw new ConfigurationError(`${owner} needs, for each argument of the loss, its ${form}.`);
  return example.map((spec, i) => {
    if (typeof spec !== 'object' || !spec || Array.isArray(spec))
      throw new ConfigurationError(
        `Argument ${i} of ${owner} must be ${form}, got ${describe(spec)}.`,
      );
    const { shape, dtype } = spec as Partial<Spec>;
    if (
      !Array.isArray(shape) ||
      !Array.from(shape).every((size) => Number.isSafeInteger(size) && size > 0)
    ) {
      throw new ConfigurationError(
        `The shape in argument ${i} of ${owner} must list the sizes of one example, each at least 1 ` +
          `and without the batch axis, got ${describe(shape)}. One number has the shape [].`,
      );
    }
    const name = `The dtype in argument ${i} of ${owner}`;
    return { shape, dtype: checkChoice(name, dtype, ['float32', 'int32', 'bool']) };
  });
}
