// One process of a job whose last rank misbehaves: node stray-job.ts FOLDER SCENARIO [TIMEOUT].
// Each call to train adds a line of JSON to FOLDER/RANK, or to FOLDER/child in a rank's child.
import { fork, spawnSync } from 'node:child_process';
import { once } from 'node:events';
import { appendFileSync } from 'node:fs';
import { join } from 'node:path';
import * as tf from '@tensorflow/tfjs';
import { mpiWorld, sgd, train } from '../../../lib';

const [folder, scenario, timeout] = process.argv.slice(2);
const { rank, size } = mpiWorld();
const strays = rank === size - 1;
const keepAlive = (): unknown => setInterval(() => {}, 1000);

/** Trains, and adds a line with the outcome to FOLDER/NAME. `get` never answers from step `hang`. */
async function run(name: string, hang = Infinity, limit?: number): Promise<void> {
  const w = tf.variable(tf.ones([2, 1]));
  let step = 0;
  let since = { time: performance.now(), cpu: process.cpuUsage() };
  const data = {
    length: 20,
    get({ length }: Int32Array) {
      since = { time: performance.now(), cpu: process.cpuUsage() };
      if (strays && step >= hang) return new Promise<never>(() => {});
      return { x: tf.ones([length, 2]), y: tf.zeros([length, 1]) };
    },
  };
  const outcome = await train({ variables: [w], apply: (x) => (x as tf.Tensor).matMul(w) }, data, {
    loss: 'meanSquaredError',
    optimizer: sgd({ learningRate: 0.1 }),
    datasetSize: 20,
    batchSize: 19,
    steps: 4,
    privacy: { noiseMultiplier: 4, delta: 1e-5, clipNorm: 1 },
    distributed: { timeout: limit },
    onStep: () => void step++,
  }).then(
    ({ report }) => ({ ranks: report.distributed?.ranks ?? 1 }),
    (error) => ({ error: String(error) }),
  );
  const { user, system } = process.cpuUsage(since.cpu);
  const busy = (user + system) / 1000 / (performance.now() - since.time);
  appendFileSync(join(folder, name), `${JSON.stringify({ ...outcome, step, busy })}\n`);
}

const own = (hang?: number): Promise<void> =>
  run(String(rank), hang, timeout ? Number(timeout) : undefined);
const child = [...process.execArgv, __filename, folder, 'child'];

const scenarios: Record<string, () => unknown> = {
  train: own,
  idle: () => {},
  child: () => run('child'),
  exits: () => strays || own().then(() => own()),
  // The first run has no limit, so that the ranks start the second together.
  hangsInSetUp: () => run('first').then(() => (keepAlive(), own(0))),
  hangsInSteps: () => run('first').then(() => (keepAlive(), own(2))),
  drainsInSetUp: () => own(0),
  drainsInSteps: () => own(2),
  async children() {
    if (strays) await once(fork(__filename, [folder, 'child']), 'exit');
    await own();
    if (strays) return spawnSync(process.execPath, child);
    spawnSync(process.execPath, child, { env: { ...process.env, HUSHGRAD_INDEPENDENT: '1' } });
  },
};

void scenarios[scenario]();
