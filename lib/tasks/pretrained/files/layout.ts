// The files of a model's folder, and which of them hold its weights.
import { existsSync } from 'node:fs';
import { join } from 'node:path';
import { z } from 'zod';
import { FormatError, UnsupportedModelError, describe } from '../../../base/errors';
import { readSettings } from './json';

export const CONFIG = 'config.json';
export const ADAPTER_CONFIG = 'adapter_config.json';
export const ADAPTER_WEIGHTS = 'adapter_model.safetensors';
export const MODULES = 'modules.json';
export const SENTENCE_CONFIG = 'sentence_bert_config.json';
/** Marks a folder that we saved. */
export const MANIFEST = 'hushgrad.json';
export const WEIGHTS = 'model.safetensors';
export const WEIGHTS_INDEX = 'model.safetensors.index.json';

/** What says how texts and images become tensors, and how a text is generated. */
export const INPUT_FILES = [
  'tokenizer.json',
  'tokenizer_config.json',
  'special_tokens_map.json',
  'added_tokens.json',
  'chat_template.jinja',
  'generation_config.json',
  'preprocessor_config.json',
];
/** These are of use only to a model with no tokenizer.json. */
export const VOCABULARY_FILES = ['vocab.txt', 'vocab.json', 'merges.txt'];

/** Loading a pickle runs code of its author's choice, so these are only ever named. */
export const PICKLES = ['pytorch_model.bin', 'pytorch_model.bin.index.json', 'adapter_model.bin'];

/** Each shard stays open while a model loads. The largest public models have about 200. */
const MOST_SHARDS = 512;

/** True of a name that can only mean an entry of the folder that it is joined to, on any system. */
export const isPlainName = (name: string): boolean => /^\w[\w.+ -]{0,199}$/.test(name);

const indexShape = z.object({ weight_map: z.record(z.string(), z.string()) });

/** The shard of each tensor. */
export function readIndex(path: string): Map<string, string> {
  const { weight_map } = readSettings(path, indexShape, 'an index of shards');
  const shards = new Set(Object.values(weight_map));
  if (shards.size === 0 || shards.size > MOST_SHARDS) {
    throw new FormatError(
      `${path} lists ${shards.size} shards, and must list 1 to ${MOST_SHARDS}. Save the model again.`,
    );
  }
  for (const shard of shards) {
    if (isPlainName(shard) && shard.endsWith('.safetensors')) continue;
    throw new FormatError(
      `${path} lists the shard ${describe(shard)}, but a shard must be a .safetensors file in the same folder. Save the model again.`,
    );
  }
  return new Map(Object.entries(weight_map));
}

export const shardsOf = (index: ReadonlyMap<string, string>): string[] =>
  [...new Set(index.values())].sort();

/** The refusal of a model without safetensors, which has the file `pickle` if any. */
export function noWeights(model: string, pickle: string | undefined): Error {
  return pickle
    ? new UnsupportedModelError(
        `${model} has its weights only as ${pickle}, a pickle, which is never read because it can run code. ` +
          'Choose a model with safetensors, or convert this one with save_pretrained in Python.',
      )
    : new FormatError(
        `${model} has no weights, such as ${WEIGHTS}. Name a model that transformers or PEFT saved.`,
      );
}

export interface WeightsLayout {
  /** The one file, or the index. */
  readonly path: string;
  /** The names of the safetensors files, in order. */
  readonly files: readonly string[];
  readonly index?: ReadonlyMap<string, string>;
}

/** As in transformers, one whole file comes before an index. */
export function weightsLayout(folder: string): WeightsLayout {
  const has = (name: string): boolean => existsSync(join(folder, name));
  if (has(WEIGHTS)) return { path: join(folder, WEIGHTS), files: [WEIGHTS] };
  if (!has(WEIGHTS_INDEX)) throw noWeights(folder, PICKLES.find(has));
  const path = join(folder, WEIGHTS_INDEX);
  const index = readIndex(path);
  const files = shardsOf(index);
  const missing = files.find((name) => !has(name));
  if (missing) {
    throw new FormatError(`${path} lists ${missing}, which is missing. Download or save it again.`);
  }
  return { path, files, index };
}

/** An adapter that lies beside a whole model is applied, as in transformers. */
export const isAdapter = (folder: string): boolean => existsSync(join(folder, ADAPTER_CONFIG));

/** The safetensors files of an adapter or a whole model. */
export function weightFiles(folder: string): readonly string[] {
  const has = (name: string): boolean => existsSync(join(folder, name));
  if (!isAdapter(folder)) return weightsLayout(folder).files;
  if (has(ADAPTER_WEIGHTS)) return [ADAPTER_WEIGHTS];
  throw noWeights(folder, PICKLES.find(has));
}
