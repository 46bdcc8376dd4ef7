// A dry run is free, so it may learn nothing of the data but the shape of a row.
import * as tf from '@tensorflow/tfjs';
import { ConfigurationError, HushgradError } from '../../base/errors';
import { filledTensor } from '../../tfjs/backends';
import type { AnyDataset } from '../data/dataset';
import { arrayOf, evenExtent, madeUpExample } from '../data/examples';
import { type Records, openRecords } from '../data/records';

/** An error about the data's shapes may give its number of rows. */
async function withoutFigures<T>(work: () => Promise<T>): Promise<T> {
  try {
    return await work();
  } catch (error) {
    if (!(error instanceof HushgradError)) throw error;
    // Not the digits of a name, such as float32 or x[1].
    const text = error.message.replace(/(?<![\w.]|\w\[)\d+(\.\d+)?(e[+-]?\d+)?\b/g, '…');
    const note = ' A dry run shows no figure of the data, and unsafeCheckData does.';
    const Kind = error.constructor as new (message: string) => HushgradError;
    throw new Kind(text === error.message ? text : text + note);
  }
}

export function refuseToCount(): never {
  throw new ConfigurationError(
    'dryRun needs datasetSize. Without it the plan follows from a count of the records, which ' +
      'costs privacy. Give a public or round figure, and give train the same to get this plan.',
  );
}

/** A one is a class, a token, a real position and a weight. Every list is as long as it may be. */
function ofOnes(real: AnyDataset): AnyDataset {
  // With a fingerprint, nothing scans the rows.
  const rows = { rows: 1, fingerprint: 'made up' };
  if (real.ragged) {
    const example = madeUpExample(real, evenExtent(real, real.maxLength, false).lengths, () => 1);
    const examples = ({ length }: Int32Array): (typeof example)[] =>
      Array.from({ length: length * real.views }, () => example);
    return { ...real, ...rows, examples };
  }
  const read = ({ length }: Int32Array): tf.Tensor[] =>
    real.specs.map(({ shape, dtype }) => filled([length, ...shape], dtype as tf.NumericDataType));
  return { ...real, ...rows, read };
}

function filled(shape: number[], dtype: tf.NumericDataType): tf.Tensor {
  if (dtype === 'float32') return filledTensor(shape, (values) => values.fill(1));
  return tf.tensor(arrayOf(dtype, tf.util.sizeFromShape(shape)).fill(1), shape, dtype);
}

/** Records with the shapes of the real ones, and nothing else of theirs. They cannot be counted. */
export const openStandIn: typeof openRecords = async (data, ...settings): Promise<Records> => {
  const real = await withoutFigures(() => openRecords(data, ...settings));
  const dataset = await withoutFigures(() => real.dataset());
  const { userIds } = data;
  if (userIds !== undefined) {
    const length = userIds instanceof tf.Tensor ? userIds.size : Object(userIds).length;
    if (typeof userIds === 'string' || length !== dataset.rows)
      throw new ConfigurationError('data.userIds must list one id for each row.');
  }
  return { dataset: async () => ofOnes(dataset), users: () => undefined, count: refuseToCount };
};
