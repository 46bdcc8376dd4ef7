import { mkdtempSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import * as tf from '@tensorflow/tfjs';
import { sizeOf } from '../../../lib/compiler/graph/node';
import { factor } from '../../../lib/compiler/passes/factor';
import { traceLoss } from '../../../lib/mechanisms/clipping/traced-loss';
import { sampledSoftmax, train } from '../../../lib/training';
import { toTrainable } from '../../../lib/training/models/model';
import { Objective } from '../../../lib/training/losses/objective';
import { settings, stoppingAt, weightsOf } from '../problem';

const [ITEMS, WIDTH, TASTES] = [100_000, 8, 10];
const seeded = (seed) => tf.initializers.randomNormal({ stddev: 0.05, seed });

/** From the last item to the next. The table is a dense layer at the end, or the input's embedding. */
function recommender(kind, items = ITEMS) {
  const embedding = tf.layers.embedding({
    inputDim: items,
    outputDim: WIDTH,
    inputLength: 1,
    embeddingsInitializer: seeded(1),
  });
  const units = kind === 'dense' ? items : WIDTH;
  const last = tf.layers.dense({
    units,
    kernelInitializer: kind === 'dense' ? seeded(2) : 'identity',
  });
  const model = tf.sequential({ layers: [embedding, tf.layers.flatten(), last] });
  return { model, table: kind === 'dense' ? last : embedding };
}

/** Each user goes between two items of their taste. */
function clicks(users) {
  const userIds = Array.from({ length: 2 * users }, (_, row) => row >> 1);
  const itemAt = (row, side) => (userIds[row] % TASTES) * 9973 + 50 * ((row + side) % 2);
  const column = (side) => Int32Array.from(userIds, (_, row) => itemAt(row, side));
  return { x: column(0), y: column(1), userIds };
}

describe.each(['dense', 'embedding'])('a table of 100,000 items in a %s layer', (kind) => {
  test('learns under a guarantee for users', async () => {
    const { model, table } = recommender(kind);
    const { x, y } = clicks(TASTES);
    const { validation, report } = await train(
      model,
      clicks(20_000),
      settings({
        loss: sampledSoftmax({ table, negatives: 50 }),
        optimizer: tf.train.sgd(8),
        datasetSize: 20_000,
        batchSize: 500,
        steps: 40,
        validation: { x, y, public: true },
        privacy: { noiseMultiplier: 1, delta: 1e-5 },
      }),
    );
    expect(report.unit).toBe('user');
    expect(report.epsilon).toBeLessThan(2);
    // Guessing scores ln 100,000 = 11.5.
    expect(validation.at(-1).loss).toBeLessThan(5);
  });

  test("never forms an example's gradient of the table", () => {
    const { model, table } = recommender(kind);
    const trainable = toTrainable(model);
    const objective = new Objective(trainable, sampledSoftmax({ table, negatives: 50 }));
    const { outputs } = traceLoss(
      (...row) => objective.exampleLoss({ inputs: 1, targets: 1 }, row),
      trainable.variables,
      [[1], []].map((shape) => ({ shape, dtype: 'int32' })),
    );
    const parts = outputs
      .slice(1)
      .flatMap((each) => factor([each]).pieces.flatMap((piece) => piece.parts));
    expect(parts.reduce((total, { shape }) => total + sizeOf(shape), 0)).toBeLessThan(2000);
  });
});

describe('a checkpoint', () => {
  const folder = mkdtempSync(join(tmpdir(), 'hushgrad-'));
  afterAll(() => rmSync(folder, { recursive: true }));
  const x = Int32Array.from({ length: 64 }, (_, row) => row % 20);
  const data = { x, y: x.map((item) => (item + 1) % 20) };
  const distribution = Array.from({ length: 20 }, (_, item) => 1 / (item + 1));

  async function run(changes, options = {}) {
    const { model, table } = recommender('dense', 20);
    const loss = sampledSoftmax({ table, negatives: 3, distribution, ...options });
    await train(model, data, settings({ loss, steps: 6, ...changes }));
    return weightsOf(model);
  }

  test('repeats the negatives, and tells other settings apart', async () => {
    const checkpoint = { path: join(folder, 'run.ckpt') };
    await run({ checkpoint, ...stoppingAt(3) });
    for (const other of [
      { negatives: 4 },
      { distribution: distribution.toReversed() },
      { distribution: undefined },
    ])
      await expect(run({ checkpoint }, other)).rejects.toThrow(/loss was/);
    expect(await run({ checkpoint })).toEqual(await run({}));
  });
});
