import { once } from 'node:events';
import { join } from 'node:path';
import * as tf from '@tensorflow/tfjs';
import { stringify } from 'csv-stringify/sync';
import * as data from '.';
import { readJson } from '../../base/json-file';
import type { Printing } from '../../cli/output';
import { noteMisfits } from './misfits';
import { loadModel } from './model';

const BATCH_ROWS = 1024;

export interface PredictFlags extends Printing, Pick<data.CsvOptions, 'decimal'> {
  keep?: string[];
}

interface Prediction {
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

async function write(text: string): Promise<void> {
  if (!process.stdout.write(text)) await once(process.stdout, 'drain');
}

/** A spreadsheet would run a cell such as =1+1, so it is escaped. A negative number is left alone. */
function csvLines(rows: (string | number)[][]): string {
  const cells = (row: (string | number)[]): (string | number)[] =>
    row.map((cell) =>
      typeof cell === 'string' && /^[=+\-@\t\r＝＋－＠]/.test(cell) && !/^-\d+(\.\d+)?$/.test(cell)
        ? `'${cell}`
        : cell,
    );
  return stringify(rows.map(cells), { quoted_match: /[;\t]/ });
}

export async function predict(folder: string, path: string, flags: PredictFlags): Promise<void> {
  const schemaPath = join(folder, 'schema.json');
  const schema = data.parseSchema(readJson(schemaPath), schemaPath);
  const model = await loadModel(folder, schema);
  const [inputs, label] = [data.inputsOf(schema), data.labelOf(schema)];
  const { keep = [], json } = flags;
  const csv = await data.openCsv(path, [...inputs.map(({ name }) => name), ...keep], flags);
  const coder = data.rowCoder(csv, inputs);
  const places = keep.map((name) => csv.indexOf(name));
  const classes = label.type === 'category' ? label.categories : [];
  const width = data.featureCount(schema);

  const codes = new Float32Array(inputs.length);
  const features = new Float32Array(BATCH_ROWS * width);
  let waiting: Pick<Prediction, 'line' | 'kept'>[] = [];
  let opening = json ? '[' : csvLines([[...keep, label.name, ...classes.map((c) => `P(${c})`)]]);
  let separator = '\n';
  async function flush(): Promise<void> {
    const outputs = tf.tidy(() => {
      const x = tf.tensor2d(features.slice(), [BATCH_ROWS, width]);
      return (model.predictOnBatch(x) as tf.Tensor2D).arraySync();
    });
    const results = waiting.map((row, i): Prediction => ({
      ...row,
      ...outcome(schema, outputs[i]),
    }));
    const text = json
      ? results.map((result, i) => `${i ? ',\n' : separator}${JSON.stringify(result)}`).join('')
      : csvLines(
          results.map(({ kept, prediction, probabilities }) => [
            ...keep.map((name) => kept![name]),
            prediction,
            ...classes.map((name) => probabilities![name]),
          ]),
        );
    await write(opening + text);
    [waiting, opening, separator] = [[], '', ',\n'];
    features.fill(0);
  }

  for await (const row of csv.rows) {
    coder.write(row, codes, 0);
    data.widen(inputs, codes, features, waiting.length * width);
    const kept = Object.fromEntries(
      keep.map((name, i) => [name, csv.cell(row, places[i], String)]),
    );
    waiting.push({ line: row.line, ...(keep.length > 0 && { kept }) });
    if (waiting.length === BATCH_ROWS) await flush();
  }
  await flush();
  if (json) await write('\n]\n');
  noteMisfits(path, coder.misfits);
}
