// Trains from the command line on a public table: NOAA's daily weather for Seattle and New York.
import { execFileSync } from 'node:child_process';
import { mkdirSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { parseArgs } from 'node:util';

const { out } = parseArgs({ options: { out: { type: 'string', default: 'out' } } }).values;
const folder = join(out, 'weather');
rmSync(join(folder, 'model'), { recursive: true, force: true });
mkdirSync(folder, { recursive: true });

const command = join(dirname(require.resolve('hushgrad')), 'cli.js');
function hushgrad(line: string): string {
  console.log(`\n$ hushgrad ${line}`);
  return execFileSync(process.execPath, [command, ...line.split(' ')], {
    cwd: folder,
    encoding: 'utf8',
    stdio: ['ignore', 'pipe', 'inherit'],
  });
}

// Three years stand in for private rows. The fourth is public: it gives the schema and the score.
const table = join(dirname(require.resolve('vega-datasets')), '../data/weather.csv');
const [header, ...rows] = readFileSync(table, 'utf8').trim().split('\n');
for (const name of ['private', 'public']) {
  const part = rows.filter((row) => row.includes(',2015-') === (name === 'public'));
  writeFileSync(join(folder, `${name}.csv`), [header, ...part, ''].join('\n'));
}

writeFileSync(join(folder, 'schema.json'), hushgrad('schema public.csv --label weather --public'));
console.log(
  hushgrad(
    'train private.csv --schema schema.json --epsilon 3 --delta 1e-5 --dataset-size 2200 --validation public.csv --out model',
  ),
);
console.log(hushgrad('verify model/report.json'));
console.log(hushgrad('predict model public.csv --keep date').split('\n', 4).join('\n'));

const { value, baseline } = JSON.parse(readFileSync(join(folder, 'model/report.json'), 'utf8'))
  .tabular.validation;
if (value < baseline + 0.1) throw new Error(`${value} is not clearly above ${baseline}.`);
