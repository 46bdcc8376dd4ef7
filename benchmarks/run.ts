// npx tsx benchmarks/run.ts [filter] [--peers | --no-peers] [--json FILE] [--chart FILE]
//
// Runs every workload whose "suite/workload" name contains the filter. Peers run if their
// environment exists (benchmarks/.venv, or $PEERS_VENV); --peers creates it first. The
// chart is an SVG of the private step, or else of the first suite that ran,
// and goes to out/benchmarks.svg by default.
import { mkdirSync, readdirSync, writeFileSync } from 'node:fs';
import { createRequire } from 'node:module';
import { availableParallelism, cpus, totalmem } from 'node:os';
import { dirname, join } from 'node:path';
import { parseArgs } from 'node:util';
import { chart } from './harness/chart';
import { contest, geometricMeans } from './harness/contest';
import { installPeers, peersInstalled, peerVersions } from './harness/peers';
import type { Suite } from './harness/suite';
import { table, threeDigits } from './harness/table';

const load = createRequire(__filename);
const { values, positionals } = parseArgs({
  allowPositionals: true,
  options: {
    peers: { type: 'boolean' },
    'no-peers': { type: 'boolean' },
    json: { type: 'string' },
    chart: { type: 'string', default: 'out/benchmarks.svg' },
  },
});
const [filter = ''] = positionals;

const folder = join(__dirname, 'suites');
const all = readdirSync(folder)
  .filter((name) => name.endsWith('.ts'))
  .map((name) => join(folder, name))
  .flatMap((file) => (load(file).suites as Suite[]).map((suite) => ({ file, suite })));
const chosen = all
  .map(({ file, suite }) => ({
    file,
    suite,
    workloads: suite.workloads.filter(({ name }) => `${suite.name}/${name}`.includes(filter)),
  }))
  .filter(({ workloads }) => workloads.length > 0);
if (chosen.length === 0) {
  const names = all.map(({ suite }) => suite.name).join(', ');
  console.error(`No workload matches "${filter}". The suites are ${names}.`);
  process.exit(2);
}

if (values.peers) installPeers();
const peers = !values['no-peers'] && peersInstalled();
const hardware = `${cpus()[0]?.model.trim()}, ${availableParallelism()} cores, ${Math.round(totalmem() / 2 ** 30)} GB, ${process.platform} ${process.arch}`;
const versions = {
  hushgrad: load('../package.json').version,
  node: process.versions.node,
  ...(peers ? peerVersions() : {}),
};
console.log(hardware);
console.log(
  Object.entries(versions)
    .map((pair) => pair.join(' '))
    .join(', '),
);
console.log("A ratio is a median over the first contestant's, so above 1× the first is faster.");
if (!peers && !values['no-peers']) console.log('Pass --peers to install the peers and compare.');

const results = chosen.map(({ file, suite, workloads }) => {
  console.log(`\n## ${suite.name}\n\n${suite.description}\n`);
  const rows = workloads.flatMap((workload) => contest(file, suite, workload, peers));
  const means = suite.geometricMean ? geometricMeans(suite, rows) : [];
  console.log(table(suite, rows));
  for (const { contestant, ratio, workloads } of means) {
    console.log(`\nGeometric mean, ${contestant}: ${threeDigits(ratio)}× (${workloads} workloads)`);
  }
  for (const { contestant, workload, error } of rows.filter((row) => row.error)) {
    console.error(`\n${contestant} failed on ${workload}: ${error}`);
    process.exitCode = 1;
  }
  return { suite: suite.name, rows, geometricMeans: means };
});

if (values.json)
  writeFileSync(values.json, JSON.stringify({ hardware, versions, results }, null, 2));

const shown = results.find(({ suite }) => suite === 'step') ?? results[0];
void chart(shown.suite === 'step' ? 'One training step' : shown.suite, hardware, shown.rows).then(
  (svg) => {
    mkdirSync(dirname(values.chart), { recursive: true });
    writeFileSync(values.chart, svg);
    console.log(`\nThe chart is in ${values.chart}.`);
  },
);
