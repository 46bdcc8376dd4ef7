import { join } from 'node:path';
import * as tf from '@tensorflow/tfjs';
import * as data from '.';
import { readJson } from '../../base/json-file';
import { compileRows } from '../../tfjs/mapped';
import { loadTableModel } from './model';

const BATCH_ROWS = 1024;

export interface PredictOptions extends Pick<data.CsvOptions, 'decimal'> {
  keep?: string[];
}

export interface Prediction {
  line: number;
  kept?: Record<string, string>;
  prediction: string | number;
  probabilities?: Record<string, number>;
}

/** The digits that a float32 holds. */
const short = (value: number): number => Number(value.toPrecision(7));

function outcome(schema: data.Schema, outputs: number[]): Omit<Prediction, 'line'> {
  const label = data.labelOf(schema);
  if (label.type === 'number') return { prediction: short(data.unscale(label, outputs[0])) };
  const { categories } = label;
  return {
    prediction: categories[outputs.indexOf(Math.max(...outputs))],
    probabilities: Object.fromEntries(categories.map((name, i) => [name, short(outputs[i])])),
  };
}

/** A model that has been loaded, and a table that it is about to be applied to. */
export interface Predictions {
  /** The columns that are copied. */
  readonly kept: readonly string[];
  readonly label: string;
  /** Empty for a regression. */
  readonly classes: readonly string[];
  /** The rows in order, some at a time. */
  readonly batches: AsyncIterable<Prediction[]>;
  /** Complete once the batches have been read. */
  readonly misfits: ReadonlyMap<string, data.Misfits>;
}

export async function predictTable(
  folder: string,
  path: string,
  options: PredictOptions,
): Promise<Predictions> {
  const schemaPath = join(folder, 'schema.json');
  const schema = data.parseSchema(readJson(schemaPath), schemaPath);
  const model = await loadTableModel(folder, schema);
  const [inputs, label] = [data.inputsOf(schema), data.labelOf(schema)];
  const { keep = [] } = options;
  const csv = await data.openCsv(path, [...inputs.map(({ name }) => name), ...keep], options);
  const coder = data.rowCoder(csv, inputs);
  const places = keep.map((name) => csv.indexOf(name));
  const width = data.featureCount(schema);

  const apply = ([x]: tf.Tensor[]): tf.Tensor[] => [model.predictOnBatch(x)].flat();
  const predict = compileRows(apply, apply);
  const codes = new Float32Array(inputs.length);
  const features = new Float32Array(BATCH_ROWS * width);
  const waiting: Pick<Prediction, 'line' | 'kept'>[] = [];
  function predictWaiting(): Prediction[] {
    const outputs = tf.tidy(() => {
      const x = tf.tensor2d(features.slice(), [BATCH_ROWS, width]);
      return (predict([x])[0] as tf.Tensor2D).arraySync();
    });
    features.fill(0);
    return waiting.splice(0).map((row, i) => ({ ...row, ...outcome(schema, outputs[i]) }));
  }

  async function* batches(): AsyncIterable<Prediction[]> {
    for await (const row of csv.rows) {
      coder.write(row, codes, 0);
      data.widen(inputs, codes, features, waiting.length * width);
      const kept = Object.fromEntries(
        keep.map((name, i) => [name, csv.cell(row, places[i], String)]),
      );
      waiting.push({ line: row.line, ...(keep.length > 0 && { kept }) });
      if (waiting.length === BATCH_ROWS) yield predictWaiting();
    }
    yield predictWaiting();
  }
  const classes = label.type === 'category' ? label.categories : [];
  return { kept: keep, label: label.name, classes, batches: batches(), misfits: coder.misfits };
}
