// A network's variables as the tensors of each saved file.
import * as tf from '@tensorflow/tfjs';
import type { StoredWeights } from '../files/open-weights';
import type { Written } from '../files/safetensors-writer';
import type { Network } from '../network';
import type { Adapter, Part } from '../weights';

/** What PEFT puts before the name of a parameter. */
export const PEFT_PREFIX = 'base_model.model.';

const asItIs = (name: string, variable: tf.Variable): Written => ({
  name,
  shape: variable.shape,
  make: () => variable.clone(),
});

/** Whether a part is in sentence-transformers' Dense module, and not in transformers' model. */
export const isInDense = ({ pooled }: Network, { role }: Part): boolean =>
  pooled && role === 'head';

function partsOf(network: Network, without: Part['role']): Part[] {
  const all = [...network.parts.values()];
  return all.filter((part) => part.role !== without && !isInDense(network, part));
}

export const adapterParts = (network: Network): Part[] => partsOf(network, 'base');

export const adapterTensors = (network: Network): Written[] =>
  adapterParts(network).map(({ moduleName, variable }) =>
    asItIs(PEFT_PREFIX + moduleName, variable),
  );

export const denseTensors = (network: Network): Written[] =>
  [...network.parts.values()]
    .filter((part) => isInDense(network, part))
    .map(({ savedName, variable }) => asItIs(savedName, variable));

function merged({ a, b, scale, weight, layout }: Adapter): tf.Tensor {
  return tf.tidy(() => {
    const update = layout === 'out-in' ? tf.matMul(b, a) : tf.matMul(a, b, true, true);
    return weight.add(update.mul(scale));
  });
}

/** The saved name of a tensor that no task of ours reads, but that transformers would report as missing. */
function unreadName({ pooled, type }: Network, stored: string): string | undefined {
  if (pooled) return /^(?:\w+\.)?(pooler\.dense\.(?:weight|bias))$/.exec(stored)?.[1];
  const isMask = /^(\w+\.)?embeddings\.mask_token$/.test(stored);
  return type === 'dinov2' && isMask ? 'dinov2.embeddings.mask_token' : undefined;
}

/** A tied table is one part, so it is written once, as transformers does. */
export function mergedTensors(network: Network, source: StoredWeights): Written[] {
  const adapters = new Map([...network.adapters.values()].map((each) => [each.weight, each]));
  const own = partsOf(network, 'adapter').map(({ savedName, variable }): Written => {
    const adapter = adapters.get(variable);
    return { ...asItIs(savedName, variable), ...(adapter && { make: () => merged(adapter) }) };
  });
  const unread = new Map<string, Written>();
  for (const stored of source.names) {
    const name = unreadName(network, stored);
    if (name)
      unread.set(name, { name, shape: source.shapeOf(stored)!, make: () => source.read(stored) });
  }
  return [...own, ...unread.values()];
}
