// One rank of a timed run of train(). Rank 0 prints the time of each step, as JSON.
import * as tf from '@tensorflow/tfjs';
import { cnn } from '../../examples/models/cnn';
import { mpiWorld, sgd, train } from '../../lib';

const WARMUPS = 5;

async function main(batchSize: number, runs: number): Promise<void> {
  const model = cnn();
  const rows = 4 * batchSize;
  const shape = [rows, ...(model.inputs[0].shape.slice(1) as number[])];
  const x = tf.randomUniform(shape, 0, 1, 'float32', 1);
  const y = tf.randomUniform([rows], 0, 10, 'int32', 2);
  const ends: number[] = [];
  await train(
    model,
    { x, y },
    {
      loss: 'softmaxCrossEntropy',
      optimizer: sgd({ learningRate: 0.001 }),
      batchSize,
      steps: WARMUPS + runs,
      privacy: { noiseMultiplier: 1, delta: 1e-5, clipNorm: 1 },
      progress: false,
      onStep: () => ends.push(performance.now()),
    },
  );
  const millis = ends.slice(WARMUPS).map((end, i) => end - ends[WARMUPS + i - 1]);
  if (mpiWorld().rank === 0)
    console.log(JSON.stringify({ millis, bytes: 4 * model.countParams() }));
}

void main(Number(process.argv[2]), Number(process.argv[3]));
