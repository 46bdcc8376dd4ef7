import type * as tf from '@tensorflow/tfjs';

/** Variables that are clipped together, and the most that one record can move their sum. */
export interface GroupBound {
  /** The group's keys in `grads`. */
  readonly names: readonly string[];
  /** In L2 norm over the group's variables. */
  readonly sensitivity: number;
}

/** A sum over a batch, with its bound. It is private until noise has been added. */
export interface BoundedSum {
  /** One float32 tensor a variable, always all of them and in the same order. */
  readonly grads: tf.NamedTensorMap;
  /** The most, in L2 norm over all variables, that adding or removing one record moves `grads`. */
  readonly sensitivity: number;
  /** The same bound group by group. The groups cover each variable exactly once. */
  readonly groups: readonly GroupBound[];
}

/** What a clipper returns for one batch. */
export interface Clipped extends BoundedSum {
  /** Whether the bound may differ at the next step, which correlated noise cannot allow. */
  readonly adaptive: boolean;
  /** With `secondMoments`: the sum of each record's clipped gradient squared entry by entry. */
  readonly secondMoments?: BoundedSum;
  /** With `unsafeStatistics`: one value a record. No noise covers these and no ε counts them. */
  readonly unsafeStatistics?: { readonly losses: Float32Array; readonly norms: Float32Array };
}
