// From an opened model to a network with the stored adapters and head.
import { join } from 'node:path';
import { isDeepStrictEqual } from 'node:util';
import * as tf from '@tensorflow/tfjs';
import {
  ConfigurationError,
  FormatError,
  UnsupportedModelError,
  describe,
} from '../../../base/errors';
import { REPORT_FILE } from '../../../base/folders/seal';
import { readJson } from '../../../base/json-file';
import { sameShape } from '../../../compiler/graph/node';
import { noteLoaded } from '../../../training/saving/provenance';
import { ADAPTER_WEIGHTS, MANIFEST, WEIGHTS } from '../files/layout';
import { Safetensors } from '../files/safetensors';
import { type Network, type NetworkOptions, loadNetwork } from '../network';
import { type Lora, checkTuning } from '../tuning';
import type { Part } from '../weights';
import { DENSE_FOLDER } from './format';
import type { OpenedModel, Saved } from './open';
import { PEFT_PREFIX, adapterParts, isInDense } from './tensors';

type Options = Partial<NetworkOptions>;
type StoredAdapter = NonNullable<OpenedModel['adapter']>;

function withFile<T>(path: string, use: (file: Safetensors) => T): T {
  const file = new Safetensors(path);
  try {
    return use(file);
  } finally {
    file.close();
  }
}

/** What the files say, which the caller may repeat but not contradict. */
function agree(options: Options, stored: Options, model: string): Options {
  const settled = Object.entries(stored).filter(([, value]) => value !== undefined);
  for (const [name, value] of settled) {
    const given = options[name as keyof Options];
    if (given === undefined || given === value) continue;
    const [subject, remove] =
      name === 'classes' ? ['The number of labels', 'labels'] : [name, name];
    throw new ConfigurationError(
      `${subject} is ${describe(given)}, but ${model} was saved with ${describe(value)}. Leave ${remove} out.`,
    );
  }
  return { ...options, ...Object.fromEntries(settled) };
}

/** PEFT's settings can choose layers in many ways, and its file shows what they came to. */
function loraOf(adapter: StoredAdapter, saved: Saved | undefined): Required<Lora> {
  if (typeof saved?.method === 'object') return saved.method;
  const path = join(adapter.folder, ADAPTER_WEIGHTS);
  const targets = withFile(path, ({ names }) => names)
    .filter((name) => name.startsWith(PEFT_PREFIX) && name.endsWith('.lora_A.weight'))
    .map((name) => name.slice(PEFT_PREFIX.length, -'.lora_A.weight'.length));
  if (targets.length) return { kind: 'lora', rank: adapter.rank, alpha: adapter.alpha, targets };
  throw new FormatError(`${path} holds no LoRA weights of dense layers. Save the adapter again.`);
}

/** Training goes on in the stored adapter. Another would have to replace it. */
function checkSameLora(options: Options, lora: Required<Lora>, model: string): void {
  const { method = 'lora' } = options;
  const given = checkTuning({ method }, lora.targets).lora;
  const asked = typeof method === 'object' ? method : { rank: undefined, alpha: undefined };
  const { rank = lora.rank, alpha = lora.alpha } = asked;
  const sameTargets = isDeepStrictEqual(new Set(given?.targets), new Set(lora.targets));
  if (rank === lora.rank && alpha === lora.alpha && sameTargets) return;
  throw new ConfigurationError(
    `method differs from that of ${model}, a LoRA adapter of rank ${lora.rank} and alpha ${lora.alpha}. ` +
      'Leave method out to go on with that adapter, or save it with merge: true and load the result.',
  );
}

function assign(file: Safetensors, name: string, { variable }: Part): void {
  const shape = file.shapeOf(name);
  if (shape && !sameShape(shape, variable.shape)) {
    throw new FormatError(
      `${describe(name)} in ${file.path} has shape ${describe(shape)}, but the model calls for ` +
        `${describe(variable.shape)}. Check the base model and the number of labels.`,
    );
  }
  tf.tidy(() => variable.assign(file.read(name)));
}

/** Every tensor of the file is used, and every adapter is found. A head is stored whole or not at all. */
function restoreAdapter(network: Network, file: Safetensors): boolean {
  const unused = new Set(file.names);
  const missing: Part[] = [];
  const parts = adapterParts(network);
  for (const part of parts) {
    // An adapter that was made over the base model alone has no prefix such as `bert.`.
    const name = [part.moduleName, part.savedName]
      .flatMap((full) => (part.role === 'adapter' ? [full, full.replace(/^\w+\./, '')] : [full]))
      .map((each) => PEFT_PREFIX + each)
      .find((each) => unused.delete(each));
    if (name) assign(file, name, part);
    else missing.push(part);
  }
  const [stray] = unused;
  if (stray !== undefined) {
    throw new UnsupportedModelError(
      `${file.path} has ${describe(stray)}, which is neither LoRA on a dense layer nor this task's head. ` +
        "Merge the adapter into its model with PEFT's merge_and_unload, and load the result.",
    );
  }
  const heads = parts.filter(({ role }) => role === 'head');
  const lacksHead = heads.every((part) => missing.includes(part));
  const [lost] = lacksHead ? missing.filter(({ role }) => role !== 'head') : missing;
  if (!lost) return !lacksHead;
  throw new FormatError(
    `${file.path} has no ${describe(PEFT_PREFIX + lost.moduleName)}. Save the adapter again.`,
  );
}

/** Gives whether a head was read. */
function restoreWeights(network: Network, { adapter, saved }: OpenedModel): boolean {
  const inAdapter =
    adapter &&
    withFile(join(adapter.folder, ADAPTER_WEIGHTS), (file) => restoreAdapter(network, file));
  if (!saved || !network.pooled) return Boolean(inAdapter);
  withFile(join(saved.folder, DENSE_FOLDER, WEIGHTS), (file) => {
    for (const part of network.parts.values()) {
      if (isInDense(network, part)) assign(file, part.savedName, part);
    }
  });
  return true;
}

function checkUnchanged({ folder, seal }: Saved): void {
  const now = readJson(join(folder, MANIFEST)) as { hushgrad?: unknown } | null;
  if (JSON.stringify(now?.hushgrad) === JSON.stringify(seal)) return;
  throw new FormatError(`${folder} was saved again while it was being loaded. Load it again.`);
}

/**
 * As `loadNetwork`, for any opened model. What the files settle may be left out of `options`. The
 * caller compares any labels that it was given with `opened.saved.labels`.
 */
export function restoreNetwork(opened: OpenedModel, options: Options = {}): Network {
  const { adapter, saved, task } = opened;
  const { name } = adapter ?? opened;
  // PEFT's classifier is that of transformers, whatever pooling its base declares.
  const pooling = saved ? saved.pooling : task === 'classify' ? 'first' : undefined;
  const settled = agree(options, { task, pooling, classes: saved?.labels?.length }, name);
  const lora = adapter && loraOf(adapter, saved);
  if (lora) checkSameLora(options, lora, name);
  const network = loadNetwork(opened.folder, {
    ...(settled as NetworkOptions),
    method: lora ?? options.method ?? saved?.method,
    ...(saved?.labels && { keepHead: true }),
  });
  try {
    const hasHead = restoreWeights(network, opened);
    if (saved) checkUnchanged(saved);
    for (const [index, { report, folder, seal }] of opened.reported.entries()) {
      // A second report is an adapter's, whose run left the base model's weights to the first.
      const shaped = network.variables.filter(({ trainable }) => index === 0 || trainable);
      noteLoaded(shaped, report, join(folder, REPORT_FILE), seal.reportOrigin);
    }
    return hasHead && network.task !== 'generate' ? { ...network, keptHead: true } : network;
  } catch (error) {
    network.dispose();
    throw error;
  }
}
