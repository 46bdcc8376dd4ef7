import * as tf from '@tensorflow/tfjs';
import { train } from '../../lib';
import type { Measurement, Suite } from '../harness/suite';
import { pattern } from '../workloads/models';
import { trainOptions } from '../workloads/steps';

const [TABLE_ROWS, WIDTH, TOKENS] = [100_000, 32, 8];
const [USERS, BATCH_SIZE, STEPS] = [2400, 256, 15];

async function run(rowsOf: (user: number) => number): Promise<Measurement> {
  const userIds = Array.from({ length: USERS }, (_, user) => Array(rowsOf(user)).fill(user)).flat();
  const below = (limit: number, shape: number[]): tf.Tensor =>
    tf.tensor(
      Int32Array.from(pattern(tf.util.sizeFromShape(shape), limit), (u) => u * limit),
      shape,
    );
  const data = {
    x: below(TABLE_ROWS, [userIds.length, TOKENS]),
    y: below(2, [userIds.length]),
    userIds,
  };
  const model = tf.sequential({
    layers: [
      tf.layers.embedding({ inputDim: TABLE_ROWS, outputDim: WIDTH, inputLength: TOKENS }),
      tf.layers.globalAveragePooling1d(),
      tf.layers.dense({ units: 2 }),
    ],
  });
  const times = [performance.now()];
  const onStep = (): number => times.push(performance.now());
  await train(model, data, { ...trainOptions(BATCH_SIZE, USERS), steps: STEPS, onStep });
  return { millis: times.slice(1).map((end, i) => end - times[i]), value: times[STEPS] - times[0] };
}

const users: Suite = {
  name: 'users',
  description: `A step of ${BATCH_SIZE} users over an embedding of ${TABLE_ROWS} × ${WIDTH}, with ${TOKENS} tokens a row.`,
  workloads: [{ name: 'embedding' }],
  contestants: [
    { name: '30 rows each', run: () => run(() => 30) },
    { name: '1 to 60 rows each', run: () => run((user) => 1 + (user % 60)) },
  ],
  valueName: `ms for ${STEPS} steps, with set-up`,
};

export const suites: Suite[] = [users];
