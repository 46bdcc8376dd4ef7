/**
 * Proves that a node has one value whatever the inputs are, as x − x and the softmax of one logit
 * do. It reckons in real numbers, with inputs that are finite, and computes no tensor.
 */
import { sizeOf } from '../graph/node';
import type { FusedFunction, MapFunction, Node, NodeOf } from '../graph/node';
import { mergeDuplicates, rewrite } from '../graph/traversal';

/** A sum of atoms with their coefficients, none of them zero. An atom is a row-major list of values. */
type Sum = ReadonlyMap<number, number>;

/** The atom whose values are all 1. */
const ONES = 0;
/** A longer sum becomes one atom, so that the work stays in proportion to the graph. */
const MAX_TERMS = 16;

const uniform = (value: number): Sum => new Map(value === 0 ? [] : [[ONES, value]]);

function valueOf(sum: Sum): number | undefined {
  return sum.size === 0 ? 0 : sum.size === 1 ? sum.get(ONES) : undefined;
}

/** a + factor × b */
function plus(a: Sum, b: Sum, factor: number = 1): Sum {
  const sum = new Map(a);
  for (const [atom, coefficient] of b) {
    const total = (sum.get(atom) ?? 0) + factor * coefficient;
    if (total === 0) sum.delete(atom);
    else sum.set(atom, total);
  }
  return sum;
}

const times = (sum: Sum, factor: number): Sum => plus(uniform(0), sum, factor);

const FOLDS: Partial<Record<MapFunction, (a: number, b: number) => number>> = {
  abs: Math.abs,
  sqrt: Math.sqrt,
  exp: Math.exp,
  log: Math.log,
  tanh: Math.tanh,
  floor: Math.floor,
  expm1: Math.expm1,
  log1p: Math.log1p,
  pow: Math.pow,
  cast: Math.trunc,
  step: (x, below) => (x > 0 ? 1 : below),
};

/** These follow from the difference of their operands. */
const COMPARISONS: Partial<Record<MapFunction, (difference: number) => boolean>> = {
  equal: (difference) => difference === 0,
  less: (difference) => difference < 0,
  lessEqual: (difference) => difference <= 0,
};

/** These are linear in their last operand. */
// prettier-ignore
const BACKWARD: readonly FusedFunction[] = ['softmaxGrad', 'normalizeGrad', 'geluGrad', 'crossEntropyGrad', 'attentionGrad'];

/** What an operation over rows comes to when a row has one entry. */
function ofOneEntry({ fn, settings, inputs }: NodeOf<'fused'>): number | undefined {
  if (inputs[0].shape[1] !== 1) return undefined;
  if (fn === 'softmax') return 1;
  const isCentred = fn.startsWith('normalize') && settings[0] === 1;
  return isCentred || fn === 'softmaxGrad' || fn.startsWith('crossEntropy') ? 0 : undefined;
}

class Algebra {
  private readonly atoms = new Map<string, number>([['', ONES]]);

  sumOf(node: Node, inputs: Sum[]): Sum {
    const sum = this.simplified(node, inputs) ?? this.opaque(node, inputs);
    if (![...sum.values()].every(Number.isFinite)) return this.unknown();
    return sum.size > MAX_TERMS ? new Map([this.asTerm(sum)]) : sum;
  }

  private atom(name: string): number {
    return this.atoms.get(name) ?? this.atoms.set(name, this.atoms.size).size - 1;
  }

  private unknown(): Sum {
    return new Map([[this.atom(`#${this.atoms.size}`), 1]]);
  }

  /** One atom and its coefficient. Sums that differ by a factor have the same atom. */
  private asTerm(sum: Sum): [atom: number, coefficient: number] {
    const terms = [...sum].sort(([a], [b]) => a - b);
    if (terms.length <= 1) return terms[0] ?? [ONES, 0];
    const lead = terms[0][1];
    return [this.atom(terms.map(([atom, each]) => `${each / lead}×${atom}`).join('+')), lead];
  }

  /** The operation and its shapes, with these operands. */
  private nameOf(node: Node, operands: readonly Sum[]): string {
    const shapes = node.inputs.map(({ shape }) => shape);
    const known = operands.map((sum) => this.asTerm(sum));
    return JSON.stringify(
      node.op === 'map' ? [node.fn, known] : [{ ...node, inputs: shapes }, known],
    );
  }

  private opaque(node: Node, inputs: Sum[]): Sum {
    if (node.inputs.length === 0 || node.op === 'kernel') return this.unknown();
    return new Map([[this.atom(this.nameOf(node, inputs)), 1]]);
  }

  /** A linear map of `sum`. `ofOnes` is what it makes of ones, if that is uniform. */
  private linear(name: string, sum: Sum, ofOnes?: number): Sum {
    return new Map(
      [...sum].map(([atom, coefficient]) =>
        atom === ONES && ofOnes
          ? [ONES, coefficient * ofOnes]
          : [this.atom(`${name}(${atom})`), coefficient],
      ),
    );
  }

  private product(a: Sum, b: Sum): Sum {
    const [left, right] = [valueOf(a), valueOf(b)];
    if (left !== undefined) return times(b, left);
    if (right !== undefined) return times(a, right);
    const [[x, p], [y, q]] = [this.asTerm(a), this.asTerm(b)];
    const inverts = (u: number, v: number): boolean => this.atoms.get(`÷${u}(${ONES})`) === v;
    if (inverts(x, y) || inverts(y, x)) return uniform(p * q);
    return new Map([[this.atom(`${Math.min(x, y)}·${Math.max(x, y)}`), p * q]]);
  }

  private mapped({ fn, dtype, inputs }: NodeOf<'map'>, [a, b, c]: Sum[]): Sum | undefined {
    if (fn === 'add' || fn === 'sub') return plus(a, b, fn === 'add' ? 1 : -1);
    if (fn === 'neg') return times(a, -1);
    if (fn === 'mul' || fn === 'logicalAnd' || fn === 'square') return this.product(a, b ?? a);
    if (fn === 'where' && valueOf(a) !== undefined) return valueOf(a) ? b : c;
    if (fn === 'where') return plus(c, this.product(a, plus(b, c, -1)));
    if (fn === 'cast' && (dtype === 'float32' || inputs[0].dtype === 'bool')) return a;
    if (fn === 'div') {
      const [[x], [y, q]] = [this.asTerm(a), this.asTerm(b)];
      if (a.size === 0 || y === ONES) return times(a, 1 / q);
      return x === y ? uniform(this.asTerm(a)[1] / q) : this.linear(`÷${y}`, times(a, 1 / q));
    }
    const difference = b && valueOf(plus(a, b, -1));
    if (difference !== undefined) {
      if (fn === 'maximum' || fn === 'minimum')
        return difference > 0 === (fn === 'maximum') ? a : b;
      if (COMPARISONS[fn]) return uniform(Number(COMPARISONS[fn](difference)));
    }
    const [x, y] = [valueOf(a), b ? valueOf(b) : 0];
    return FOLDS[fn] && x !== undefined && y !== undefined ? uniform(FOLDS[fn](x, y)) : undefined;
  }

  private simplified(node: Node, inputs: Sum[]): Sum | undefined {
    const [first] = inputs;
    const linearIn = (operand: number, ofOnes?: number): Sum =>
      this.linear(this.nameOf(node, inputs.toSpliced(operand, 1)), inputs.at(operand)!, ofOnes);
    switch (node.op) {
      case 'constant':
        return node.values.length === 1 ? uniform(node.values[0]) : undefined;
      case 'map':
        return this.mapped(node, inputs);
      case 'reshape':
        return first;
      case 'transpose':
      case 'broadcast':
      case 'slice':
        return linearIn(0, 1);
      case 'gather':
      case 'scatter':
        return linearIn(0);
      case 'reduce':
        if (node.fn === 'sum')
          return linearIn(0, sizeOf(node.inputs[0].shape) / sizeOf(node.shape));
        return ['max', 'min'].includes(node.fn) && valueOf(first) !== undefined ? first : undefined;
      case 'concat': {
        const name = this.atom(this.nameOf(node, []));
        return inputs
          .map((part, i) => this.linear(`${name}[${i}]`, part))
          .reduce((all, part) => (all.size > MAX_TERMS ? this.unknown() : plus(all, part)));
      }
      case 'matMul': {
        const [atom, coefficient] = this.asTerm(first);
        return this.linear(`${this.nameOf(node, [])}${atom}`, times(inputs[1], coefficient));
      }
      case 'window':
        return node.kind === 'maxPool' ? undefined : linearIn(-1);
      case 'fused': {
        const value = ofOneEntry(node);
        if (value !== undefined) return uniform(value);
        return BACKWARD.includes(node.fn) ? linearIn(-1) : undefined;
      }
      default:
        return undefined;
    }
  }
}

/** For each output, the value of all its elements, if that can be shown. `known` has that of some inputs. */
export function constantValues(
  outputs: readonly Node[],
  known: ReadonlyMap<Node, number> = new Map(),
): (number | undefined)[] {
  const algebra = new Algebra();
  return rewrite<Sum>(mergeDuplicates(outputs), (node, inputs) => {
    const value = known.get(node);
    return Number.isFinite(value) ? uniform(value!) : algebra.sumOf(node, inputs);
  }).map(valueOf);
}
