/** Our own kernel, through which TensorFlow.js code reaches the graph's fused operations. */
import * as graph from '../../compiler/graph/fused';
import type { Attending, Normalization } from '../../compiler/graph/fused';
import type { FusedFunction, Node } from '../../compiler/graph/node';
import type { Rules } from './rule';

export const FUSED_KERNEL = 'HushgradFused';

type Settings = Normalization & Attending & { approximate: boolean; withGradient: boolean };
export type FusedCall = {
  fn: Exclude<FusedFunction, 'weightedProduct' | 'lastAlike'>;
} & Partial<Settings>;

const NODES: Record<FusedCall['fn'], (inputs: readonly Node[], settings: Settings) => Node> = {
  softmax: ([x]) => graph.softmax(x),
  softmaxGrad: ([y, dy]) => graph.softmaxGrad(y, dy),
  normalize: ([x], settings) => graph.normalize(x, settings),
  normalizeGrad: ([x, dy], settings) => graph.normalizeGrad(x, dy, settings),
  gelu: ([x], { approximate }) => graph.gelu(x, approximate),
  geluGrad: ([x, dy], { approximate }) => graph.geluGrad(x, dy, approximate),
  crossEntropy: ([logits, labels]) => graph.crossEntropy(logits, labels),
  crossEntropyGrad: ([logits, labels, dy]) => graph.crossEntropyGrad(logits, labels, dy),
  projectedLoss: ([hidden, table, labels], { withGradient }) =>
    graph.projectedLoss(hidden, table, labels, withGradient),
  attention: ([q, k, v, mask], settings) => graph.attention([q, k, v, mask], settings),
  attentionGrad: ([q, k, v, mask, dy], settings) =>
    graph.attentionGrad([q, k, v, mask], dy, settings),
};

export const fusedNode = (inputs: readonly Node[], call: FusedCall): Node =>
  NODES[call.fn](inputs, call as Settings);

export const fusedRules: Rules = {
  [FUSED_KERNEL]: (inputs, call: FusedCall) => fusedNode(Object.values(inputs), call),
};
