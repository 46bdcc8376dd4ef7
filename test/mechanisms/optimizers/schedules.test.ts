import * as tf from '@tensorflow/tfjs';
import fc from 'fast-check';
import { ConfigurationError } from '../../../lib/base/errors';
import {
  adam,
  cosine,
  type LearningRate,
  linear,
  sgd,
  warmup,
  workloadOf,
} from '../../../lib/mechanisms/optimizers';

beforeAll(() => tf.setBackend('cpu'));

const ratesOf = (learningRate: LearningRate, steps: number) =>
  workloadOf(sgd({ learningRate }), steps).learningRates!;

test.each([
  [linear({ from: 1, steps: 4 }), [1, 0.75, 0.5, 0.25, 0, 0]],
  [cosine({ from: 5, to: 1, steps: 3 }), [5, 4, 2, 1, 1]],
  [warmup({ steps: 4, learningRate: 2 }), [0.5, 1, 1.5, 2, 2]],
  [warmup({ steps: 0, learningRate: 2 }), [2, 2]],
  [warmup({ steps: 2, learningRate: linear({ from: 2, steps: 2 }) }), [1, 2, 2, 1, 0]],
])('%j gives %j, also after JSON', (schedule, rates) => {
  for (const copy of [schedule, JSON.parse(JSON.stringify(schedule))]) {
    expect(ratesOf(copy, rates.length)).toEqual(rates.map((rate) => expect.closeTo(rate, 12)));
  }
});

test('a decay never rises, and meets both of its ends', () => {
  const rate = fc.double({ min: 1e-6, max: 10, noNaN: true });
  fc.assert(
    fc.property(
      fc.constantFrom(linear, cosine),
      rate,
      rate,
      fc.integer({ min: 1, max: 50 }),
      (decay, to, drop, steps) => {
        const rates = ratesOf(decay({ from: to + drop, to, steps }), steps + 1);
        return (
          rates[0] === to + drop &&
          rates[steps] === to &&
          rates.slice(1).every((next, i) => next <= rates[i])
        );
      },
    ),
    { seed: 1 },
  );
});

test("the workload has the optimizer's momentum", () => {
  const all = [
    tf.train.sgd(1),
    tf.train.momentum(1, 0.8),
    sgd({ learningRate: 1, momentum: 0.7 }),
    adam({ beta1: 0.6 }),
    tf.train.adagrad(1),
  ];
  expect(all.map((optimizer) => workloadOf(optimizer, 3))).toEqual(
    [0, 0.8, 0.7, 0.6, 0].map((momentum) => ({ momentum })),
  );
});

test.each([
  () => linear({ from: -1, steps: 1 }),
  () => cosine({ from: 1, steps: 0 }),
  () => cosine({ from: 1, steps: 1, peak: 1 } as never),
  () => warmup({ steps: 1 } as never),
  () => sgd({ learningRate: { kind: 'step' } as never }),
])('bad schedules are refused (%#)', (make) => {
  expect(make).toThrow(ConfigurationError);
});
