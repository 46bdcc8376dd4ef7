/** The commands of fused operations and of draws. native/device/decode_fused.cc is the other side. */
import { FUSED } from '../graph/node';
import type { NodeOf } from '../graph/node';
import { command, viewWords } from './commands';
import type { Command } from './commands';
import type { Slot, View } from './views';

/** Attention reads its operands in place, as heads are usually cut out of one wider product. */
export function attentionCommand(node: NodeOf<'fused'>, views: View[], out: Slot): Command {
  const backward = Number(node.fn === 'attentionGrad');
  return command('attention', false, [
    backward,
    ...node.settings,
    ...views.flatMap(viewWords),
    out,
  ]);
}

/** For the other fused operations, whose inputs must each fill a slot. */
export function fusedCommand(node: NodeOf<'fused'>, slots: Slot[], out: Slot): Command {
  const { fn, settings } = node;
  const [first, second, , added] = node.inputs.map(({ shape }) => shape);
  if (fn === 'weightedProduct')
    return command('weightedProduct', true, [...first, second[2], added?.[1] ?? 0, ...slots, out]);
  if (fn === 'projectedLoss') {
    const words = [...settings, first[0], ...second, ...slots, out];
    const matrix = { read: 1, columns: second[1], rowsMultiplied: first[0] };
    return { ...command('projectedLoss', false, words), matrix };
  }
  const [variant = 0, epsilon = 0] = settings;
  return command('rowwise', false, [FUSED.indexOf(fn), variant, epsilon, ...first, ...slots, out]);
}

export function drawCommand(node: NodeOf<'draw'>, slots: Slot[], out: Slot): Command {
  const gaussian = Number(node.distribution === 'gaussian');
  return command('draw', false, [gaussian, ...node.shape, ...slots, out]);
}
