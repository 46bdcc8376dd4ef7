import { join } from 'node:path';
import type * as tf from '@tensorflow/tfjs';
import { FormatError, describe } from '../../../base/errors';
import { weightsLayout } from './layout';
import { Safetensors } from './safetensors';

/** The stored tensors of a model, in one file or in several. */
export interface StoredWeights {
  /** The file, or the index of the shards. */
  readonly path: string;
  readonly names: readonly string[];
  /** Undefined if there is no such tensor. */
  shapeOf(name: string): readonly number[] | undefined;
  /** A tensor as float32, on the active backend. */
  read(name: string): tf.Tensor;
  close(): void;
}

/** Opens the weights in `folder`. Every header is checked, and no tensor is read yet. */
export function openWeights(folder: string): StoredWeights {
  const { path, files, index } = weightsLayout(folder);
  if (!index) return new Safetensors(path);

  const shards = new Map<string, Safetensors>();
  const close = (): void => shards.forEach((shard) => shard.close());
  const shardOf = (name: string): Safetensors | undefined => shards.get(index.get(name) ?? '');
  try {
    for (const file of files) shards.set(file, new Safetensors(join(folder, file)));
    for (const [name, file] of index) {
      if (shardOf(name)?.shapeOf(name)) continue;
      throw new FormatError(
        `${path} puts ${describe(name)} in ${file}, which has no such tensor. Use the files of one model.`,
      );
    }
  } catch (error) {
    close();
    throw error;
  }
  return {
    path,
    names: [...index.keys()],
    shapeOf: (name) => shardOf(name)?.shapeOf(name),
    read(name) {
      const shard = shardOf(name);
      if (shard) return shard.read(name);
      throw new FormatError(`${path} has no tensor ${describe(name)}.`);
    },
    close,
  };
}
