import { ConfigurationError, checkNumber, checkOptions, describe } from '../../base/errors';
import { checkIndices, checkList, placeOf, sortDistinct } from './indices';

/** `values[i]` belongs to the record `indices[i]`. A higher score means "more likely trained on". */
export interface CanaryScores {
  /** Each canary's index in the dataset. */
  readonly indices: Int32Array;
  /** The scores, with the reference subtracted if one was given. */
  readonly values: Float64Array;
}

/** The option that every way of scoring takes. */
export interface ReferenceOption {
  /** Scores to subtract, matched by index: usually the same score on the untrained model. */
  reference?: CanaryScores;
}

function checkScores(owner: string, values: unknown, indices: unknown): CanaryScores {
  const list = checkList(`The values of ${owner}`, values);
  const checked = checkIndices(`${owner}.indices`, indices);
  if (list.length !== checked.length) {
    throw new ConfigurationError(
      `${owner} has ${list.length} values and ${checked.length} indices. Each value needs its dataset index.`,
    );
  }
  checked.forEach((index, i) => {
    if (Number.isFinite(list[i])) return;
    checkNumber(`The value of canary ${index} in ${owner}`, list[i]);
  });
  return { indices: checked, values: Float64Array.from(list) };
}

/** The values of `scores` in the order of `canaries`, which ascend. Each must have exactly one. */
export function valuesFor(owner: string, scores: CanaryScores, canaries: Int32Array): Float64Array {
  if (scores?.indices === undefined) {
    throw new ConfigurationError(
      `${owner} must come from lossScores(), gradientScores() or canaryScores(values, indices), got ${describe(scores)}.`,
    );
  }
  const { indices, values } = checkScores(owner, scores.values, scores.indices);
  const aligned = new Float64Array(canaries.length).fill(NaN);
  indices.forEach((index, i) => {
    const place = placeOf(canaries, index);
    if (place < 0) {
      throw new ConfigurationError(
        `Index ${index} in ${owner} is not one of the canaries. Was it made with another flip?`,
      );
    }
    if (!Number.isNaN(aligned[place])) {
      throw new ConfigurationError(`Index ${index} appears more than once in ${owner}.`);
    }
    aligned[place] = values[i];
  });
  const missing = aligned.findIndex(Number.isNaN);
  if (missing < 0) return aligned;
  throw new ConfigurationError(
    `Canary ${canaries[missing]} is missing from ${owner}. Score every canary, in or out.`,
  );
}

/** Wraps scores that were made elsewhere. The result is in ascending order of index. */
export function canaryScores(
  values: ArrayLike<number>,
  indices: ArrayLike<number>,
  options: ReferenceOption = {},
): CanaryScores {
  checkOptions('canaryScores', options, ['reference']);
  const given = checkScores('scores', values, indices);
  const canaries = sortDistinct('scores', given.indices);
  const aligned = valuesFor('scores', given, canaries);
  if (options.reference === undefined) return Object.freeze({ indices: canaries, values: aligned });
  const reference = valuesFor('reference', options.reference, canaries);
  const differences = aligned.map((value, i) => value - reference[i]);
  return Object.freeze(checkScores('scores', differences, canaries));
}
