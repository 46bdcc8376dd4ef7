import { createHash } from 'node:crypto';
import { isDeepStrictEqual } from 'node:util';
import * as tf from '@tensorflow/tfjs';
import { ConfigurationError, describe, FormatError } from '../../base/errors';
import { Adam } from './adam';
import { describeOptimizer, type OptimizerDescription } from './description';
import type { Slot } from './rule';
import { Sgd } from './sgd';
import { isStoredTensor, loadTensor, type StoredTensor, storeTensor } from './stored-tensor';

/** A tree of JSON values and typed arrays. Slots are kept by position, never by variable name. */
export type OptimizerState = {
  readonly version: 1;
  readonly optimizer: OptimizerDescription;
  readonly iterations: number;
  readonly slots: Record<string, StoredTensor[]>;
  readonly scalars: Record<string, StoredTensor>;
  readonly numbers: Record<string, number[]>;
};

/** The properties that hold an optimizer's state: lists of slots, scalar variables, and numbers. */
interface Fields {
  slots?: string[];
  scalars?: string[];
  numbers?: string[];
}

// This reads TensorFlow.js's private properties, since getWeights() and setWeights() change Adam's
// last bits and throw for Adamax. The names are also those of the stored format.
const fieldsByClass = new Map<unknown, Fields>([
  [tf.SGDOptimizer, {}],
  [tf.MomentumOptimizer, { slots: ['accumulations'] }],
  [tf.AdagradOptimizer, { slots: ['accumulatedGrads'] }],
  [tf.AdadeltaOptimizer, { slots: ['accumulatedGrads', 'accumulatedUpdates'] }],
  [
    tf.RMSPropOptimizer,
    { slots: ['accumulatedMeanSquares', 'accumulatedMoments', 'accumulatedMeanGrads'] },
  ],
  [
    tf.AdamOptimizer,
    {
      slots: ['accumulatedFirstMoment', 'accumulatedSecondMoment'],
      scalars: ['accBeta1', 'accBeta2'],
    },
  ],
  [
    tf.AdamaxOptimizer,
    {
      slots: ['accumulatedFirstMoment', 'accumulatedWeightedInfNorm'],
      scalars: ['accBeta1', 'iteration'],
    },
  ],
  [Sgd, { slots: ['velocities'] }],
  [Adam, { slots: ['firstMoments', 'secondMoments'], numbers: ['noiseMeans', 'noiseVariances'] }],
]);

function fieldsOf(optimizer: tf.Optimizer): Required<Fields> {
  // The exact class, since a subclass may hold more.
  const fields = fieldsByClass.get(optimizer.constructor);
  if (fields) return { slots: [], scalars: [], numbers: [], ...fields };
  throw new ConfigurationError(
    `The state of the optimizer ${describe(optimizer.constructor.name)} cannot be saved exactly. Use sgd, adam, adamW or one from tf.train, or train without a checkpoint.`,
  );
}

function field<T>(optimizer: tf.Optimizer, name: string): T {
  return Reflect.get(optimizer, name) as T;
}

export function isKnownOptimizer(optimizer: tf.Optimizer): boolean {
  return fieldsByClass.has(optimizer.constructor);
}

/** The most tensors that the optimizer keeps for each variable. */
export function slotCount(optimizer: tf.Optimizer): number {
  return fieldsOf(optimizer).slots.length;
}

/** The tensors that it has for each variable by now. */
export function slotsHeld(optimizer: tf.Optimizer): number {
  return fieldsOf(optimizer).slots.filter((name) => field<Slot[]>(optimizer, name).length).length;
}

/**
 * Whether the optimizer holds anything that it took from the gradients of other variables than
 * these. `last` are the variables that it is known to have trained last, if any are.
 */
export function holdsStateOfOthers(
  optimizer: tf.Optimizer,
  variables: readonly tf.Variable[],
  last: readonly tf.Variable[] | undefined,
): boolean {
  const fields = fieldsByClass.get(optimizer.constructor);
  const moved =
    last && (last.length !== variables.length || last.some((v, i) => v !== variables[i]));
  // There is no telling what a class of the user's holds.
  if (!fields) return moved ?? false;
  // Slots go by position, and TensorFlow.js names each after its variable.
  const foreign = ({ originalName }: Slot, position: number): boolean =>
    moved ?? !`${originalName}/`.startsWith(`${variables[position]?.name}/`);
  return (fields.slots ?? []).some((name) => field<Slot[]>(optimizer, name).some(foreign));
}

/** Differs between optimizers that have taken different steps, as far as their class shows it. */
export function optimizerDigest(optimizer: tf.Optimizer): string {
  const hash = createHash('sha256').update(String(optimizer.iterations));
  for (const name of fieldsByClass.get(optimizer.constructor)?.slots ?? []) {
    for (const { variable } of field<Slot[]>(optimizer, name)) hash.update(variable.dataSync());
  }
  return hash.digest('hex');
}

/** A copy of the state of one of our optimizers or of `tf.train`'s. Any other is refused. */
export function optimizerState(optimizer: tf.Optimizer): OptimizerState {
  const { slots, scalars, numbers } = fieldsOf(optimizer);
  const copy = <Held, Stored>(
    names: string[],
    store: (held: Held) => Stored,
  ): Record<string, Stored> =>
    Object.fromEntries(names.map((name) => [name, store(field(optimizer, name))]));
  return {
    version: 1,
    optimizer: describeOptimizer(optimizer),
    iterations: optimizer.iterations,
    slots: copy(slots, (held: Slot[]) => held.map(({ variable }) => storeTensor(variable))),
    scalars: copy(scalars, storeTensor),
    numbers: copy(numbers, (held: number[]) => [...held]),
  };
}

/** Makes `optimizer` go on, to the bit, as the one that `state` came from would have. */
export function restoreOptimizer(optimizer: tf.Optimizer, state: OptimizerState): void {
  const fields = fieldsOf(optimizer);
  checkState(state, describeOptimizer(optimizer), fields);
  tf.tidy(() => {
    for (const name of fields.slots) {
      const slots = field<Slot[]>(optimizer, name);
      slots.splice(0).forEach(({ variable }) => variable.dispose());
      state.slots[name].forEach((stored, position) => {
        slots.push({
          originalName: `${name}/${position}`,
          variable: loadTensor(stored).variable(false),
        });
      });
    }
    for (const name of fields.scalars) {
      field<tf.Variable>(optimizer, name).assign(loadTensor(state.scalars[name]));
    }
  });
  for (const name of fields.numbers) Reflect.set(optimizer, name, [...state.numbers[name]]);
  Reflect.set(optimizer, 'iterations_', state.iterations);
  // The state may go on with a model that was built again, under other names.
  Reflect.deleteProperty(optimizer, 'names');
}

function checkState(
  state: OptimizerState,
  expected: OptimizerDescription,
  fields: Required<Fields>,
): void {
  if (state?.version !== 1) {
    throw new FormatError(`An optimizer state has version 1, got ${describe(state?.version)}.`);
  }
  const [saved, given] = [JSON.stringify(state.optimizer ?? null), JSON.stringify(expected)];
  if (!isDeepStrictEqual(JSON.parse(saved), JSON.parse(given))) {
    throw new ConfigurationError(
      `The state is of the optimizer ${saved}, but this one is ${given}. Resume with the same settings.`,
    );
  }
  const listOf = (list: unknown, check: (item: unknown) => boolean): boolean =>
    Array.isArray(list) && list.every(check);
  const intact =
    Number.isSafeInteger(state.iterations) &&
    state.iterations >= 0 &&
    fields.slots.every((name) => listOf(state.slots?.[name], isStoredTensor)) &&
    fields.scalars.every(
      (name) => isStoredTensor(state.scalars?.[name]) && state.scalars[name].shape.length === 0,
    ) &&
    fields.numbers.every((name) => listOf(state.numbers?.[name], Number.isFinite));
  if (!intact)
    throw new FormatError('The optimizer state is damaged: a part is missing or malformed.');
}
