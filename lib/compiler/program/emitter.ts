import { sizeOf } from '../graph/node';
import type { Node, NodeOf, Shape } from '../graph/node';
import {
  MAX_OPERANDS,
  denseCommand,
  functionCodes,
  mapCommand,
  matMulCommand,
  operandsOf,
  reduceCommand,
} from './commands';
import type { Command, DenseNode, Expression } from './commands';
import { attentionCommand, drawCommand, fusedCommand } from './fused-commands';
import { denseView, isWhole, reshapeView } from './views';
import type { Slot, View } from './views';

const dot = (a: Shape, b: Shape): number => a.reduce((total, value, i) => total + value * b[i], 0);

/**
 * Turns nodes into commands. A change of layout only changes a view, and an element-wise node that
 * is read once is left as an expression for its reader to evaluate, so neither touches memory.
 */
export class Emitter {
  readonly commands: Command[] = [];
  readonly constants: Uint32Array[] = [];
  readonly constantSlot: Slot = { role: 'shared', size: 0 };
  /** Each node's elements in row-major order, whatever the shape of the views that hold them. */
  private readonly values = new Map<Node, Expression>();

  constructor(private readonly inputs: ReadonlyMap<Node, Slot>) {}

  /** `node`'s inputs must have been emitted. */
  emit(node: Node, uses: number): void {
    this.values.set(node, this.express(node));
    if (uses > 1) this.view(node);
  }

  /** A slot that holds exactly `node`. */
  slot(node: Node): Slot {
    const [first, ...rest] = this.value(node);
    return (rest.length === 0 && isWhole(first as View) ? (first as View) : this.store(node)).slot;
  }

  private value(node: Node): Expression {
    return this.values.get(node) as Expression;
  }

  private store(node: Node): View {
    const view = this.allocate(node);
    this.commands.push(mapCommand(this.value(node), view));
    this.values.set(node, [view]);
    return view;
  }

  private allocate({ shape }: Node): View {
    return denseView({ role: 'scratch', size: sizeOf(shape) }, shape);
  }

  private view(node: Node): View {
    const value = this.value(node);
    return value.length === 1 ? (value[0] as View) : this.store(node);
  }

  /** A view with the axes of `node`. */
  private shaped(node: Node): View {
    return reshapeView(this.view(node), node.shape) ?? this.store(node);
  }

  /** The same, with neighbours along the last axis side by side. */
  private inRows(node: Node): View {
    const view = this.shaped(node);
    return view.strides.at(-1) === 1 || view.shape.at(-1) === 1 ? view : this.store(node);
  }

  private express(node: Node): Expression {
    const { inputs, shape } = node;
    switch (node.op) {
      case 'input':
        return [denseView(this.inputs.get(node) as Slot, shape)];
      case 'constant': {
        const view = denseView(this.constantSlot, shape, this.constantSlot.size);
        this.constants.push(new Uint32Array(node.values.buffer));
        this.constantSlot.size += node.values.length;
        return [view];
      }
      case 'reshape':
        return this.value(inputs[0]);
      case 'transpose': {
        const x = this.shaped(inputs[0]);
        return [{ ...x, shape, strides: node.perm.map((axis) => x.strides[axis]) }];
      }
      case 'broadcast': {
        const x = this.shaped(inputs[0]);
        return [
          {
            ...x,
            shape,
            strides: x.strides.map((stride, axis) => (x.shape[axis] === 1 ? 0 : stride)),
          },
        ];
      }
      case 'slice': {
        const x = this.shaped(inputs[0]);
        const strides = x.strides.map((stride, axis) => stride * node.strides[axis]);
        return [{ ...x, shape, strides, offset: x.offset + dot(node.begin, x.strides) }];
      }
      case 'map':
        return this.fuse(node);
      case 'concat':
        return [this.concatenate(node)];
      case 'kernel':
        throw new TypeError(`The ${node.call.name} kernel cannot be compiled.`);
    }
    const out = this.allocate(node);
    this.commands.push(this.command(node, out.slot));
    return [out];
  }

  private command(
    node: DenseNode | NodeOf<'reduce' | 'matMul' | 'fused' | 'draw'>,
    out: Slot,
  ): Command {
    const { inputs } = node;
    if (node.op === 'reduce') return reduceCommand(node, this.value(inputs[0]), out);
    if (node.op === 'matMul')
      return matMulCommand(this.shaped(inputs[0]), this.shaped(inputs[1]), node.precise, out);
    if (node.op === 'fused' && node.fn.startsWith('attention'))
      return attentionCommand(
        node,
        inputs.map((input) => this.inRows(input)),
        out,
      );
    const slots = inputs.map((input) => this.slot(input));
    if (node.op === 'fused') return fusedCommand(node, slots, out);
    return node.op === 'draw' ? drawCommand(node, slots, out) : denseCommand(node, slots, out);
  }

  private fuse(node: NodeOf<'map'>): Expression {
    const fused = node.inputs.flatMap((input) => this.value(input));
    // The operands also bound the depth of the device's stack.
    const fits = operandsOf(fused).length <= MAX_OPERANDS;
    return [
      ...(fits ? fused : node.inputs.map((input) => this.view(input))),
      ...functionCodes(node),
    ];
  }

  private concatenate(node: NodeOf<'concat'>): View {
    const out = this.allocate(node);
    let offset = 0;
    for (const part of node.inputs) {
      this.commands.push(mapCommand(this.value(part), { ...out, shape: part.shape, offset }));
      offset += part.shape[node.axis] * out.strides[node.axis];
    }
    return out;
  }
}
