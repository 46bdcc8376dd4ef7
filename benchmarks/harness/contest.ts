// Runs the contestants of a suite in turn, each in a process of its own.
import { spawnSync } from 'node:child_process';
import { join } from 'node:path';
import { bundled } from './bundle';
import { peersFolder, python } from './peers';
import type { Contestant, Measurement, Suite, Workload } from './suite';

type Round = (Measurement & { peakBytes: number }) | { error: string };

export interface Row {
  readonly workload: string;
  readonly contestant: string;
  readonly medianMillis?: number;
  /** This contestant's median over the first's: above 1, the first is faster. */
  readonly ratio?: number;
  readonly value?: number;
  readonly peakBytes?: number;
  readonly mode?: string;
  readonly flops?: number;
  readonly millis?: readonly number[];
  readonly error?: string;
}

function median(values: readonly number[]): number {
  const sorted = values.toSorted((a, b) => a - b);
  return (sorted[(sorted.length - 1) >> 1] + sorted[sorted.length >> 1]) / 2;
}

function runRound(file: string, suite: Suite, contestant: Contestant, workload: Workload): Round {
  const [program, ...args] =
    'script' in contestant
      ? [python, join(peersFolder, contestant.script)]
      : [process.execPath, bundled(join(__dirname, 'child.ts')), bundled(file), suite.name];
  const child = spawnSync(program, [...args, contestant.name, JSON.stringify(workload)], {
    cwd: join(__dirname, '..', '..'),
    encoding: 'utf8',
    stdio: ['ignore', 'ignore', 'pipe', 'pipe'],
  });
  if (child.status === 0 && child.output[3]) return JSON.parse(child.output[3]);
  const lines = (child.stderr ?? '').trim().split('\n');
  const reason = lines.findLast((line) => /^[\w.]*(Error|Exception)\b/.test(line)) ?? lines.at(-1);
  return { error: child.error?.message ?? child.signal ?? (reason || `exit ${child.status}`) };
}

function summarise(rounds: readonly Round[]): Partial<Row> {
  const failure = rounds.find((round) => 'error' in round);
  if (failure) return failure;
  const done = rounds.filter((round) => 'millis' in round);
  const millis = done.flatMap((round) => round.millis);
  return {
    medianMillis: median(millis),
    value: done[0].value ?? undefined,
    mode: done[0].mode,
    peakBytes: Math.max(...done.map((round) => round.peakBytes)),
    millis,
  };
}

export function contest(file: string, suite: Suite, workload: Workload, peers: boolean): Row[] {
  const entrants = suite.contestants.filter(
    (contestant) => (peers || !('script' in contestant)) && !contestant.skips?.(workload),
  );
  const rounds = entrants.map((): Round[] => []);
  // Taking turns spreads any drift in the machine's speed over all contestants.
  for (let round = 0; round < (suite.rounds ?? 1); round++) {
    entrants.forEach((entrant, i) => rounds[i].push(runRound(file, suite, entrant, workload)));
  }
  const summaries = rounds.map(summarise);
  const baseline = summaries[entrants.indexOf(suite.contestants[0])]?.medianMillis;
  return summaries.map((summary, i) => ({
    workload: workload.name,
    contestant: entrants[i].name,
    flops: workload.flops,
    ...summary,
    ratio: baseline && summary.medianMillis && summary.medianMillis / baseline,
  }));
}

/** Operations a millisecond in the fastest single run of `rows`. */
export function bestRate(rows: readonly Row[]): number {
  return Math.max(0, ...rows.map(({ flops = 0, millis = [] }) => flops / Math.min(...millis)));
}

/** For each contestant but the first, over the workloads that both completed. */
export function geometricMeans(
  suite: Suite,
  rows: readonly Row[],
): { contestant: string; ratio: number; workloads: number }[] {
  const counted = rows.filter(({ workload }) => !suite.outsideMean?.includes(workload));
  return suite.contestants.slice(1).flatMap(({ name }) => {
    const logs = counted.flatMap((row) =>
      row.contestant === name && row.ratio ? Math.log(row.ratio) : [],
    );
    const ratio = Math.exp(logs.reduce((sum, log) => sum + log, 0) / logs.length);
    return logs.length === 0 ? [] : { contestant: name, ratio, workloads: logs.length };
  });
}
