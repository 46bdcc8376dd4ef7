import * as tf from '@tensorflow/tfjs';
import { filledTensor } from '../../tfjs/backends';
import { checkAddsInFloat32 } from '../../tfjs/interpreter/running-sums';
import { ConfigurationError, FormatError, checkFunction } from '../../base/errors';
import type { Spec } from '../../compiler/graph/node';
import { indexKey, purposeKey } from '../../base/random';
import { checkBatch } from '../../tfjs/batch-arguments';
import type { BoundedSum, Clipped } from './clipped';
import type { ScaleRule } from './graph';
import type { ClipSettings } from './options';
import { sumAllowance } from './rounding';
import { joinTotals, noTotals } from './totals';
import { TracedLoss, traceLoss } from './traced-loss';
import type { Loss } from './traced-loss';
import { UserClipping, checkRowCounts } from './users';

/** All that a clipper carries from one step to the next. */
export type ClipperState = { readonly step: number; readonly bounds: readonly number[] };

export interface Clipper {
  /** Clips each example's gradient, and sums. Every argument has one entry an example. */
  (...batch: tf.Tensor[]): Clipped;
  /** Clips each user's total instead. User i has the next `rowCounts[i]` rows of every argument. */
  byUser(rowCounts: ArrayLike<number>, ...rows: tf.Tensor[]): Clipped;
  /** Traces the loss now, for examples of these shapes, so that a refusal comes before any data. */
  prepare(...example: { shape: readonly number[]; dtype: tf.DataType }[]): void;
  /** A copy of the step count and the bounds, for a checkpoint. */
  state(): ClipperState;
  /** Goes on from the `state()` of a clipper with the same settings. */
  restore(state: ClipperState): void;
  /** Frees the traces of the loss. The variables are left alone. */
  dispose(): void;
}

/** The next step's bounds, from this one's and each group's centred count of records above its bound. */
export type Adaptation = (
  bounds: readonly number[],
  excess: Float32Array,
  step: number,
) => number[];

interface Prepared {
  readonly traced: TracedLoss;
  readonly views: number;
  users?: UserClipping;
}

export function makeClipper(
  loss: Loss,
  settings: ClipSettings,
  scale: ScaleRule,
  adapt?: Adaptation,
): Clipper {
  checkFunction('The loss', loss);
  const { variables, groupOf, normalizeBy, secondMoments } = settings;
  const clipping = { scale, groupOf, normalizeBy, secondMoments };
  const names = variables.map(({ name }) => name);
  const groupNames = settings.bounds.map((_, group) =>
    names.filter((_, i) => groupOf[i] === group),
  );
  const shapes = variables.map(({ shape }) => shape);
  const summedShapes = [...shapes, ...(secondMoments ? shapes : []), [groupNames.length]];
  const drawKey = purposeKey(settings.key, 'dropout');
  const traces = new Map<string, Prepared>();
  let { bounds } = settings;
  let step = 0;

  function prepare(example: readonly Spec[]): Prepared {
    const name = example.map(({ shape, dtype }) => `${dtype}${shape.join()}`).join();
    let prepared = traces.get(name);
    if (prepared) return prepared;
    const views = settings.views ? example[0].shape[0] : 1;
    if (settings.views && !example.every(({ shape }) => shape.length > 0 && shape[0] === views)) {
      throw new ConfigurationError(
        'With views, every argument must have shape [batch, views, …], with the same number of views.',
      );
    }
    const rows = example.map(({ shape, dtype }) => ({
      shape: shape.slice(settings.views ? 1 : 0),
      dtype,
    }));
    prepared = {
      traced: new TracedLoss(traceLoss(loss, variables, rows), clipping, settings.chunkSize),
      views,
    };
    traces.set(name, prepared);
    return prepared;
  }

  /** `power` is 1 for the gradients, and 2 for their squares, since ‖g²‖ ≤ ‖g‖². */
  function bounded(sums: readonly tf.Tensor[], power: number): BoundedSum {
    const groups = bounds.map((bound, i) => ({
      names: groupNames[i],
      sensitivity: (bound ** power / normalizeBy) * sumAllowance(normalizeBy),
    }));
    const grads = Object.fromEntries(names.map((name, i) => [name, sums[i]]));
    return {
      grads,
      groups,
      sensitivity: Math.hypot(...groups.map(({ sensitivity }) => sensitivity)),
    };
  }

  function clip(args: readonly tf.Tensor[], rowCounts?: ArrayLike<number>): Clipped {
    const prepared = prepare(args.map(({ shape, dtype }) => ({ shape: shape.slice(1), dtype })));
    const { traced, views } = prepared;
    const [count] = args[0].shape;
    const { losses, norms, summed } = tf.tidy(() => {
      if (count === 0) return noTotals(summedShapes);
      const now = {
        bounds: filledTensor([bounds.length], (values) => values.set(bounds)),
        key: indexKey(drawKey, step),
      };
      const layout = { rowsPerRecord: views, views, ragged: false };
      if (!rowCounts) return joinTotals(traced.parts(layout, count, args, undefined, now));
      return (prepared.users ??= new UserClipping(traced, clipping, variables, views)).sum(
        rowCounts,
        args,
        now,
      );
    });
    const excess = summed.pop() as tf.Tensor;
    const clipped: Clipped = {
      ...bounded(summed, 1),
      adaptive: adapt !== undefined,
      ...(secondMoments && { secondMoments: bounded(summed.slice(names.length), 2) }),
      ...(settings.unsafeStatistics && {
        unsafeStatistics: {
          losses: losses.dataSync<'float32'>(),
          norms: norms.dataSync<'float32'>(),
        },
      }),
    };
    if (adapt) bounds = adapt(bounds, excess.dataSync<'float32'>(), step);
    step++;
    for (const tensor of [losses, norms, excess]) tensor.dispose();
    return clipped;
  }

  return Object.assign(
    (...batch: tf.Tensor[]) => {
      checkBatch('a clipper', batch);
      return clip(batch);
    },
    {
      byUser: (rowCounts: ArrayLike<number>, ...rows: tf.Tensor[]) =>
        clip(rows, checkRowCounts(rowCounts, checkBatch('byUser', rows))),
      prepare(...example: Spec[]): void {
        checkAddsInFloat32();
        prepare(example);
      },
      state: () => ({ step, bounds: [...bounds] }),
      restore(state: ClipperState): void {
        const stored = Array.isArray(state?.bounds) ? state.bounds : [];
        const fits = (bound: number, i: number): boolean =>
          adapt ? bound >= 1e-9 && bound <= 1e12 : bound === bounds[i];
        if (
          !Number.isSafeInteger(state?.step) ||
          state.step < 0 ||
          stored.length !== bounds.length ||
          !stored.every(fits)
        ) {
          throw new FormatError(
            'The stored state is damaged, or belongs to a clipper with other bounds.',
          );
        }
        ({ step } = state);
        bounds = [...stored];
      },
      dispose(): void {
        for (const { traced, users } of traces.values())
          [traced, users].forEach((held) => held?.dispose());
        traces.clear();
      },
    },
  );
}
