// npx tsx benchmarks/gpu.ts [--smoke]
//
// Times the private step on the cuda backend, and the peers' on the same card with $PYTHON, or
// python3. --smoke takes one step on two examples, to show that the script works.
import { spawnSync } from 'node:child_process';
import { mkdirSync, writeFileSync } from 'node:fs';
import * as tf from '@tensorflow/tfjs';
import '../lib/cuda';
import { deviceInUse } from '../lib/tfjs/backends';
import { clippedGrad } from '../lib/mechanisms/clipping';
import { gaussianNoise } from '../lib/mechanisms/noise';
import { sgd } from '../lib/mechanisms/optimizers';
import { measure } from './harness/suite';
import { makeProblem, type StepWorkload } from './workloads/models';

const smoke = process.argv.includes('--smoke');
const BATCH_SIZES = { mlp: 256, cnn: 256, transformer: 64 };
const PEERS = {
  'torch.func.vmap': 'steps_gpu.py',
  jax_privacy: 'steps_jax.py',
  'not private: pytorch': 'steps_gpu.py',
};
// JAX must not fall back to the CPU, and needs float32 products to match our sum.
const JAX = { JAX_PLATFORMS: smoke ? 'cpu' : 'cuda', JAX_DEFAULT_MATMUL_PRECISION: 'highest' };

const median = (millis: readonly number[]): number =>
  millis.toSorted((a, b) => a - b)[millis.length >> 1];

async function ours(workload: StepWorkload): Promise<number> {
  const { variables, batch, loss } = makeProblem(workload);
  const clip = clippedGrad(loss, { variables, clipNorm: 1, normalizeBy: workload.batchSize });
  const noise = gaussianNoise({ noiseMultiplier: 1 });
  const optimizer = sgd({ learningRate: 0.001 });

  // The peers must match this sum before they are timed.
  const { grads } = clip(...batch);
  const sum = tf.concat(variables.map(({ name }) => tf.reshape(grads[name], [-1])));
  mkdirSync('build/benchmarks', { recursive: true });
  writeFileSync(`build/benchmarks/${workload.name}.f32`, sum.dataSync());

  const step = (): void => {
    optimizer.applyGradients(noise.add(clip(...batch)).grads);
    // The last bias is small, and reading it waits for the whole step.
    variables[variables.length - 1].dataSync();
  };
  const { runs } = workload;
  return median((await measure(() => tf.tidy(step), { warmups: runs >> 2, runs })).millis);
}

function theirs(peer: keyof typeof PEERS, workload: StepWorkload, ourMillis: number): string {
  const child = spawnSync(
    process.env.PYTHON ?? 'python3',
    [`benchmarks/peers/${PEERS[peer]}`, peer, JSON.stringify({ ...workload, smoke, mode: {} })],
    {
      env: { ...process.env, ...JAX },
      encoding: 'utf8',
      stdio: ['ignore', 'ignore', 'pipe', 'pipe'],
      timeout: 40_000,
    },
  );
  if (child.status !== 0) {
    return `did not run (${child.error?.message ?? child.stderr.trim().split('\n').at(-1)})`;
  }
  const millis = median(JSON.parse(child.output[3] as string).millis);
  return `${millis.toPrecision(3)} ms, ${(millis / ourMillis).toPrecision(3)}× ours`;
}

async function main(): Promise<void> {
  console.log(
    `${smoke ? 'Smoke test, with meaningless times' : 'Median step'}, on: ${deviceInUse()}`,
  );
  for (const model of ['mlp', 'cnn', 'transformer'] as const) {
    const size = smoke ? { batchSize: 2, runs: 1 } : { batchSize: BATCH_SIZES[model], runs: 200 };
    const workload = { name: `gpu-${model}`, model, ...size };
    const millis = await ours(workload);
    console.log(`\n${model}\n  hushgrad: ${millis.toPrecision(3)} ms`);
    for (const peer of Object.keys(PEERS) as (keyof typeof PEERS)[])
      console.log(`  ${peer}: ${theirs(peer, workload, millis)}`);
  }
}

void main();
