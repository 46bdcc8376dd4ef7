import { once } from 'node:events';
import { stringify } from 'csv-stringify/sync';
import { noteMisfits } from '../../tasks/tables/misfits';
import { type PredictOptions, predictTable } from '../../tasks/tables/predict';
import { type Printing, note } from '../output';

export type PredictFlags = PredictOptions & Printing;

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

export async function predictCommand(
  folder: string,
  path: string,
  flags: PredictFlags,
): Promise<void> {
  const { keep = [], json } = flags;
  const { label, classes, batches, misfits } = await predictTable(folder, path, flags);
  let opening = json ? '[' : csvLines([[...keep, label, ...classes.map((name) => `P(${name})`)]]);
  let separator = '\n';
  for await (const results of batches) {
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
    [opening, separator] = ['', ',\n'];
  }
  if (json) await write('\n]\n');
  noteMisfits(path, misfits, note);
}
