// One rank of ranks.slow.test.ts. Its arguments are the model's folder, and the start of its results' path.
import { writeFileSync } from 'node:fs';
import { key, mpiWorld } from '../../../lib';
import { fineTune, loadPretrained } from '../../../lib/pretrained';

const [folder, out] = process.argv.slice(2);
const { rank = 0, size = 1 } = mpiWorld() ?? {};
const labels = ['neg', 'pos'];
const rows = Array.from({ length: 40 }, (_, i) => ({
  text: `${'very '.repeat(i % 3)}${i % 2 ? 'good' : 'dull'}`,
  label: labels[i % 2],
  userId: i,
}));
const shard = rows.filter((_, i) => Math.floor((i * size) / rows.length) === rank);
const words = ['good', 'dull', 'very', 'was'];
const distinct = rows.map(({ label }, i) => ({
  text: [0, 2, 4].map((shift) => words[(i >> shift) % 4]).join(' '),
  label,
}));

async function outcome(method, own, options) {
  // Only rank 0's first weights count.
  const model = await loadPretrained(folder, {
    task: 'classify',
    labels,
    maxLength: 8,
    method,
    key: key(rank),
  });
  const usual = { privacy: { noiseMultiplier: 1, delta: 1e-5 }, steps: 3, key: key(7) };
  try {
    const { report } = await fineTune(model, own, { ...usual, ...options });
    return { report, score: (await model.predict(['good']))[0].probabilities.pos };
  } catch (error) {
    return { error: String(error) };
  }
}

async function main() {
  // With every record in each batch and no noise, shards must sum to the whole.
  const sharded = {
    distributed: { data: 'sharded' },
    datasetSize: 40,
    batchSize: 40,
    privacy: { noiseMultiplier: 0, delta: 1e-5 },
  };
  const results = {
    refused: await outcome('head', rank === size - 1 ? [] : shard, sharded),
    overlapping: await outcome('head', distinct.slice(10 * rank, 30 + 10 * rank), sharded),
    replicated: await outcome('lora', rows, { privacy: { epsilon: 3, delta: 1e-5 } }),
    shardedHead: await outcome('head', shard, sharded),
    shardedLora: await outcome('lora', shard, sharded),
  };
  writeFileSync(`${out}.${rank}`, JSON.stringify(results));
}

void main();
