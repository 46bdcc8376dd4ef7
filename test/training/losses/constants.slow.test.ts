import * as tf from '@tensorflow/tfjs';
import fc from 'fast-check';
import { constantValues } from '../../../lib/compiler/passes/constants';
import '../../../lib/tfjs/backends';
import { trace } from '../../../lib/tfjs/tracing/trace';
import { expectClose } from '../closeness';

const SIDES = tf.eye(2).greater(0);
const OPERATIONS = [
  (a, b) => a.sub(b),
  (a, b) => a.sub(b),
  (a, b) => a.add(b),
  (a, b) => a.mul(b).tanh(),
  (a, b) => a.mul(b),
  (a, b) => a.div(b.square().add(1)),
  (a, b) => a.matMul(b),
  (a, b) => a.maximum(b),
  (a, b) => tf.where(SIDES, a, b.neg()),
  (a, b) => tf.concat([a.slice(0, 1), b.slice(1, 1)]),
  (a) => a.transpose(),
  (a) => a.reverse(1),
  (a) => a.mul(-2),
  (a) => a.add(1),
  (a) => a.sum(0, true).tile([2, 1]),
  (a) => a.mean(1, true).tile([1, 2]),
  (a) => a.gather([1, 1]),
  (a) => tf.softmax(a),
  (a) => tf.softmax(a.reshape([4, 1])).reshape([2, 2]),
];

test('whatever is proved constant is so when it is computed, gradients included', () => {
  const step = fc.tuple(fc.constantFrom(...OPERATIONS), fc.nat(), fc.nat());
  const inputs = [1, 2].map((seed) => tf.randomUniform([2, 2], -1, 1, 'float32', seed));
  let proved = 0;
  fc.assert(
    fc.property(fc.array(step, { minLength: 2, maxLength: 7 }), (steps) => {
      const valuesOf = (args) =>
        steps.reduce(
          (all, [apply, i, j]) => [...all, apply(all[i % all.length], all[j % all.length])],
          args,
        );
      const results = ([a, b]) => [
        ...valuesOf([a, b]),
        tf.grad((own) => valuesOf([own, b]).at(-1).add(own.mul(0)).mul(b).sum())(a),
      ];
      const constants = constantValues(trace(results, inputs).outputs);
      tf.tidy(() =>
        results(inputs).forEach((result, i) => {
          if (constants[i] === undefined) return;
          proved++;
          expectClose(result.dataSync(), Array(4).fill(constants[i]), 3);
        }),
      );
    }),
    { seed: 1, numRuns: 1500 },
  );
  expect(proved).toBeGreaterThan(500);
});
