// One run over several processes: mpirun -n 4 npx tsx examples/distributed.ts
// It also runs without mpirun, as a single rank, and gives the same ε.
import * as tf from '@tensorflow/tfjs';
import { mpiWorld, sgd, train } from 'hushgrad';

const { rank, size } = mpiWorld();
const datasetSize = 12_000;

function examples(count: number, seed: number): { x: tf.Tensor; y: tf.Tensor } {
  const x = tf.randomNormal([count, 20], 0, 1, 'float32', seed);
  return { x, y: x.slice([0, 0], [-1, 4]).argMax(1) };
}

// Each rank makes only its own shard, as it would read only its own files.
const shard = examples(Math.round(datasetSize / size), 2 + rank);
const model = tf.sequential({ layers: [tf.layers.dense({ units: 4, inputShape: [20] })] });

async function main(): Promise<void> {
  const { report, validation } = await train(model, shard, {
    loss: 'softmaxCrossEntropy',
    optimizer: sgd({ learningRate: 1 }),
    datasetSize,
    batchSize: 400,
    epochs: 5,
    privacy: { epsilon: 2, delta: 1e-5, clipNorm: 1 },
    distributed: { data: 'sharded' },
    validation: { ...examples(2000, 1), public: true },
  });

  if (rank === 0) {
    console.log(`${size} rank(s): ε = ${report.epsilon.toFixed(3)} at δ = ${report.delta}`);
    console.log(`Test accuracy: ${(100 * validation.at(-1)!.accuracy!).toFixed(1)}%`);
  }
}

void main();
