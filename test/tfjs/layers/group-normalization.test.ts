import * as tf from '@tensorflow/tfjs';
import { groupNormalization } from '../../../lib';

const model = (options) =>
  tf.sequential({ layers: [groupNormalization({ inputShape: [2, 4], ...options })] });
const x = tf.tensor([
  [
    [1, 3, 10, 10],
    [1, 3, 30, 30],
  ],
]);

test('each group of channels is standardised over all positions of one example', () => {
  const normalized = model({ groups: 2, epsilon: 1e-12 }).predict(tf.concat([x, tf.mul(x, -100)]));
  expect([...normalized.slice(0, 1).dataSync()]).toEqual(
    [-1, 1, -1, -1, -1, 1, 1, 1].map((value) => expect.closeTo(value, 5)),
  );
});

test('a saved model loads with its settings and weights', async () => {
  const original = model({ groups: 2, epsilon: 0.5, center: false });
  original.setWeights([tf.tensor([1, 2, 3, 4])]);
  let artifacts;
  await original.save(tf.io.withSaveHandler(async (saved) => ((artifacts = saved), {})));
  const loaded = await tf.loadLayersModel(tf.io.fromMemory(artifacts));
  expect(loaded.predict(x).arraySync()).toEqual(original.predict(x).arraySync());
});

test('groups must divide the channels', () => {
  expect(() => model({ groups: 3 })).toThrow(/4 channels into 3 groups/);
  expect(() => model({ group: 2 })).toThrow(/no option 'group'/);
});
