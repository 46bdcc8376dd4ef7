import { execFileSync } from 'node:child_process';
import { existsSync } from 'node:fs';
import { join } from 'node:path';
import { onThisMachine } from '../../test/mechanisms/mpi/mpirun';
import type { Contestant, Measurement, Suite } from '../harness/suite';

interface RankWorkload {
  readonly name: string;
  readonly batchSize: number;
  readonly runs: number;
}

/** The network that the projection assumes: 10 Gbit/s, and 50 µs a message. */
const [BYTES_PER_MS, LATENCY_MS] = [1.25e6, 0.05];
const ROOT = join(__dirname, '..', '..');
const CNN = { name: 'cnn', batchSize: 2048, runs: 30 };

const skips = (): boolean => !existsSync(join(ROOT, 'build/Release/mpi.node'));

function time(
  ranks: number,
  { batchSize, runs }: RankWorkload,
): { millis: number[]; bytes: number } {
  const rank = [
    process.execPath,
    '--require',
    'tsx/cjs',
    join(ROOT, 'benchmarks/workloads/rank.ts'),
  ];
  const output = execFileSync(
    'mpirun',
    [...onThisMachine(ranks), ...rank, `${batchSize}`, `${runs}`],
    {
      env: { ...process.env, OMP_NUM_THREADS: '1' },
      encoding: 'utf8',
    },
  );
  return JSON.parse(output);
}

function measured(name: string, ranks: number): Contestant<RankWorkload> {
  function run(workload: RankWorkload): Measurement {
    const { millis, bytes } = time(ranks, workload);
    return { millis, value: bytes };
  }
  return { name, skips, run };
}

/** Times one machine's share of the batch, and adds docs/reference/distributed.md's all-reduce. */
function projected(machines: number): Contestant<RankWorkload> {
  function run(workload: RankWorkload): Measurement {
    const { millis, bytes } = time(1, { ...workload, batchSize: workload.batchSize / machines });
    const sent = (3 * bytes * (machines - 1)) / machines;
    const network = 2 * Math.log2(machines) * LATENCY_MS + sent / BYTES_PER_MS;
    return { millis: millis.map((local) => local + network), value: sent };
  }
  return { name: `${machines} machines, projected`, skips, run };
}

const distributed: Suite<RankWorkload> = {
  name: 'distributed',
  description: 'A step of train() over single-threaded MPI ranks. It needs Open MPI.',
  workloads: [CNN],
  contestants: [measured('2 ranks', 2), measured('1 rank', 1)],
  rounds: 3,
  valueName: 'bytes in the buffer',
};

const projection: Suite<RankWorkload> = {
  name: 'distributed-projection',
  description:
    "A projection, not a measurement: one thread's time for a machine's share of the batch, plus a model of a 10 Gbit/s network with 50 µs of latency.",
  workloads: [CNN],
  contestants: [{ ...projected(1), name: '1 machine' }, projected(8), projected(64)],
  valueName: 'bytes sent by a machine',
};

export const suites: Suite[] = [distributed, projection];
