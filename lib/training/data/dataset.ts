import { createHash } from 'node:crypto';
import { setImmediate } from 'node:timers/promises';
import * as tf from '@tensorflow/tfjs';
import { ConfigurationError, checkInteger, checkOptions, describe } from '../../base/errors';
import type { RowSpec } from './columns';
import { type Layout, type Signature, type Table, type TableReader, readTable } from './table';
import { checkUserIdsSpelling } from './user-ids-spelling';

/** Data that is fetched a batch at a time, such as data larger than memory. */
export interface DataSource {
  /** The number of rows. */
  readonly length: number;
  /** The rows at `indices`, in that order. Tensors in the result are disposed after use. */
  get(indices: Int32Array): Table | Promise<Table>;
  /** Identifies the contents for checkpoints, which otherwise read and hash every row. */
  readonly fingerprint?: string;
}

/** Rows by index, whatever form they were given in. */
export interface Dataset extends Layout {
  readonly rows: number;
  /** One for each column: the inputs, the targets, then the mask if there is one. */
  readonly specs: readonly RowSpec[];
  readonly fingerprint?: string;
  /** New tensors, one for each column. */
  read(indices: Int32Array): tf.Tensor[] | Promise<tf.Tensor[]>;
}

const TABLE_FIELDS = ['x', 'y', 'mask'];
const MAX_ROWS = 2 ** 31 - 1;
const VALUES_PER_SCAN = 2 ** 22;

export function consecutive(start: number, end: number): Int32Array {
  return new Int32Array(end - start).map((_, offset) => start + offset);
}

export function isSource(data: object): data is DataSource {
  return typeof (data as DataSource).get === 'function';
}

function isStream(data: object): boolean {
  return data instanceof tf.data.Dataset || Symbol.asyncIterator in data || 'next' in data;
}

/** Refuses data of a kind that cannot be sampled. `extras` are the owner's own fields. */
export function checkDataKind(owner: string, data: unknown, extras: readonly string[]): void {
  const forms = '{ x, y } or { length, get(indices) }';
  if (typeof data === 'function' || (typeof data === 'object' && data && isStream(data))) {
    throw new ConfigurationError(
      `${owner} is a stream. The guarantee needs each record to be sampled independently, by ` +
        `its index; a stream, shuffled or not, cannot be sampled that way. Give ${forms}.`,
    );
  }
  if (typeof data !== 'object' || !data || data instanceof tf.Tensor || Symbol.iterator in data) {
    throw new ConfigurationError(`${owner} must be ${forms}.`);
  }
  if (extras.includes('userIds')) checkUserIdsSpelling(owner, data);
  if (!isSource(data)) return checkOptions(owner, data, [...TABLE_FIELDS, ...extras]);
  checkInteger(`${owner}.length`, data.length, { min: 1, max: MAX_ROWS });
  if (data.fingerprint !== undefined && typeof data.fingerprint !== 'string') {
    throw new ConfigurationError(
      `${owner}.fingerprint must be a string, got ${describe(data.fingerprint)}.`,
    );
  }
}

function specsOf({ columns }: TableReader): RowSpec[] {
  return columns.map(({ shape, dtype }) => ({ shape, dtype }));
}

function noRows(specs: readonly RowSpec[]): tf.Tensor[] {
  return specs.map(({ shape, dtype }) => tf.zeros([0, ...shape], dtype));
}

function openTable(owner: string, data: Table, signature: Signature): Dataset {
  const table = readTable(owner, data, signature);
  checkInteger(`The number of rows in ${owner}`, table.rows, { min: 1, max: MAX_ROWS });
  const { rows, inputs, targets, columns } = table;
  const specs = specsOf(table);
  const read = (indices: Int32Array): tf.Tensor[] =>
    indices.length === 0 ? noRows(specs) : columns.map((column) => column.gather(indices));
  return { rows, inputs, targets, specs, read };
}

async function openSource(
  owner: string,
  source: DataSource,
  signature: Signature,
): Promise<Dataset> {
  const call = `${owner}.get()`;
  async function fetch<T>(indices: Int32Array, use: (table: TableReader) => T): Promise<T> {
    // A copy, because samplers may hand out the same array again in a later epoch.
    const batch = await source.get(indices.slice());
    if (typeof batch !== 'object' || !batch || batch instanceof tf.Tensor || Array.isArray(batch)) {
      throw new ConfigurationError(`${call} must return { x, y }.`);
    }
    try {
      checkOptions(call, batch, TABLE_FIELDS);
      const table = readTable(call, batch, signature);
      if (table.rows !== indices.length) {
        throw new ConfigurationError(`${call} must return exactly one row for each index.`);
      }
      return use(table);
    } finally {
      for (const column of Object.values(batch).flat()) {
        if (column instanceof tf.Tensor) column.dispose();
      }
    }
  }

  const form = await fetch(Int32Array.of(0), (table) => ({
    inputs: table.inputs,
    targets: table.targets,
    specs: specsOf(table),
  }));
  const expected = JSON.stringify(form.specs);
  const copy = (table: TableReader): tf.Tensor[] => {
    if (JSON.stringify(specsOf(table)) !== expected) {
      throw new ConfigurationError(
        `${call} must always return rows of the same shapes and types, ${expected}. Pad to a ` +
          'fixed length: padding to the longest row lets one record affect the others.',
      );
    }
    const all = consecutive(0, table.rows);
    return table.columns.map((column) => column.gather(all));
  };
  return {
    ...form,
    rows: source.length,
    fingerprint: source.fingerprint,
    read: (indices) => (indices.length === 0 ? noRows(form.specs) : fetch(indices, copy)),
  };
}

/** Opens data that passed `checkDataKind`. A source is asked for its first row, to learn shapes. */
export async function openDataset(
  owner: string,
  data: Table | DataSource,
  signature: Signature,
): Promise<Dataset> {
  return isSource(data) ? openSource(owner, data, signature) : openTable(owner, data, signature);
}

/** The values of every row, some consecutive rows at a time. */
export async function* scan(
  dataset: Dataset,
  signal?: AbortSignal,
): AsyncIterable<{ start: number; rows: number; columns: tf.TypedArray[] }> {
  const width = dataset.specs.reduce((sum, { shape }) => sum + tf.util.sizeFromShape(shape), 0);
  const stride = Math.ceil(VALUES_PER_SCAN / width);
  for (let start = 0; start < dataset.rows; start += stride) {
    await setImmediate();
    signal?.throwIfAborted();
    const rows = Math.min(stride, dataset.rows - start);
    const tensors = await dataset.read(consecutive(start, start + rows));
    yield { start, rows, columns: await Promise.all(tensors.map((tensor) => tensor.data())) };
    tf.dispose(tensors);
  }
}

/** A digest that changes when any value of the data does. */
export async function hashDataset(dataset: Dataset, signal?: AbortSignal): Promise<string> {
  const { rows, specs, fingerprint } = dataset;
  const hash = createHash('sha256').update(JSON.stringify([rows, specs, fingerprint]));
  if (fingerprint !== undefined) return hash.digest('hex');
  for await (const { columns } of scan(dataset, signal)) {
    for (const values of columns) hash.update(values);
  }
  return hash.digest('hex');
}
