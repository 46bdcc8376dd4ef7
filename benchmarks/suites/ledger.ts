import { mkdtempSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { epsDelta } from '../../lib/accounting';
import { optimalNoise } from '../../lib/incentives';
import { count, histogram, type Ledger, mean, openLedger } from '../../lib/ledger';
import { storeOf } from '../../lib/privacy/ledger/ledger';
import { measure, type Measurement, type Suite } from '../harness/suite';

const about = { dataset: 'people', unit: 'person', version: '1', purpose: 'benchmark' };

async function onDisk(use: (ledger: Ledger) => Promise<Measurement>): Promise<Measurement> {
  const folder = mkdtempSync(join(tmpdir(), 'hushgrad-'));
  const ledger = openLedger(join(folder, 'ledger.db'));
  try {
    ledger.approve({ dataset: 'people', unit: 'person', budget: { epsilon: 1e6, delta: 0.1 } });
    return await use(ledger);
  } finally {
    ledger.close();
    rmSync(folder, { recursive: true });
  }
}

const reservation: Suite<{ name: string; entries: number }> = {
  name: 'ledger-reservation',
  description: 'One reservation, synced to disk, in a ledger that already has this many entries.',
  workloads: [100, 100_000].map((entries) => ({ name: `entries-${entries}`, entries })),
  contestants: [
    {
      name: 'hushgrad',
      run: ({ entries }) =>
        onDisk((ledger) => {
          let next = 0;
          const reserve = (): unknown =>
            ledger.reserve({ id: `release-${next++}`, ...about, mechanism: epsDelta(0.1) });
          // Filling in one transaction saves a sync for each entry.
          storeOf(ledger).write(() => {
            while (next < entries) reserve();
          });
          return measure(reserve, { warmups: 10, runs: 50 });
        }),
    },
  ],
};

const grouped = {
  unitColumn: 'person',
  groupBy: 'town',
  perUnit: { groups: 2, rowsPerGroup: 2 },
  epsilon: 1,
  delta: 1e-6,
};
const queries = {
  count: count(grouped),
  'mean-gaussian': mean({ ...grouped, column: 'score', bounds: [0, 100], noise: 'gaussian' }),
  histogram: histogram({ ...grouped, column: 'score', edges: [0, 20, 40, 60, 80, 100] }),
};

const aggregation: Suite<{ name: keyof typeof queries }> = {
  name: 'ledger-aggregation',
  description:
    'A whole release over a million rows: 250,000 people in 997 privately selected groups.',
  workloads: (Object.keys(queries) as (keyof typeof queries)[]).map((name) => ({ name })),
  contestants: [
    {
      name: 'hushgrad',
      run: ({ name }) =>
        onDisk((ledger) => {
          const rows = Array.from({ length: 1e6 }, (_, i) => ({
            person: `person-${i % 250_000}`,
            town: `town-${i % 997}`,
            score: i % 101,
          }));
          let next = 0;
          const release = (): number =>
            ledger.release({ id: `release-${next++}`, ...about, query: queries[name] }, rows)
              .answer!.cells.length;
          return measure(release, { runs: 3 });
        }),
    },
  ],
  valueName: 'cells',
};

const incentives: Suite<{ name: string; subjects: number }> = {
  name: 'incentives',
  description: 'The noise that maximises welfare under local trust.',
  workloads: [1000, 10_000_000].map((subjects) => ({ name: `subjects-${subjects}`, subjects })),
  contestants: [
    {
      name: 'hushgrad',
      run: ({ subjects }) =>
        measure(() => optimalNoise({ subjects, trust: 'local', objective: 'welfare' }).sigma),
    },
  ],
  rounds: 3,
  valueName: 'σ',
};

export const suites = [reservation, aggregation, incentives];
