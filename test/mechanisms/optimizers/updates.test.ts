import * as tf from '@tensorflow/tfjs';
import { ConfigurationError } from '../../../lib/base/errors';
import { gaussianNoise } from '../../../lib/mechanisms/noise';
import { adam, adamW, linear, optimizerState, sgd } from '../../../lib/mechanisms/optimizers';
import { key } from '../../../lib/base/random';
import { oneGroup, zeroSum } from '../noise/sums';
import { descend, optimizers, START, variablesOf, weightsOf } from './problem';

beforeAll(() => tf.setBackend('cpu'));

const near = (values: number[], digits = 5) => values.map((value) => expect.closeTo(value, digits));

function minimize(optimizer: tf.Optimizer, steps: number): number[] {
  const variables = variablesOf();
  const loss = () => tf.add(variables[0].square().sum(), variables[1].square()).div<tf.Scalar>(2);
  for (let step = 0; step < steps; step++) optimizer.minimize(loss, false, variables);
  return weightsOf(variables);
}

test.each([
  [0, false],
  [0.9, false],
  [0.9, true],
])('sgd with momentum %d and nesterov %s equals tf.train.momentum', (momentum, nesterov) => {
  expect(minimize(sgd({ learningRate: 0.1, momentum, nesterov }), 10)).toEqual(
    minimize(tf.train.momentum(0.1, momentum, nesterov), 10),
  );
});

test('a schedule gives each step its rate', () => {
  const optimizer = sgd({ learningRate: linear({ from: 0.5, to: 0.1, steps: 2 }) });
  expect(minimize(optimizer, 4)).toEqual(near(START.map((start) => start * 0.5 * 0.7 * 0.9 * 0.9)));
});

test('adam is ordinary Adam without noise, or with the correction off', () => {
  const theirs = () => tf.train.adam(0.1, 0.9, 0.999, 1e-8);
  expect(minimize(adam({ learningRate: 0.1 }), 10)).toEqual(near(minimize(theirs(), 10), 4));
  expect(descend(adam({ learningRate: 0.1, noiseCorrection: false }), variablesOf(), 10)).toEqual(
    near(descend(theirs(), variablesOf(), 10), 4),
  );
});

test('adamW equals torch.optim.AdamW', () => {
  // PyTorch 2.13 in float64: lr=0.1, weight_decay=0.2, ten steps on ½‖w‖².
  expect(minimize(adamW({ learningRate: 0.1, weightDecay: 0.2 }), 10)).toEqual(
    near([-0.0030139, -0.7557496, 1.5605584, -0.1918383, 0.0030139]),
  );
});

test.each([false, true])(
  'adam follows the corrected update, group by group (second moments: %s)',
  (squares) => {
    const [rate, beta1, beta2, epsilon] = [0.01, 0.8, 0.9, 1e-3];
    const variables = [0, 1].map(() => tf.variable(tf.zeros([20])));
    const sumOf = (bounds: number[], value: number) => ({
      ...zeroSum(Object.fromEntries(variables.map(({ name }, i) => [name, [20, bounds[i]]]))),
      grads: Object.fromEntries(variables.map(({ name }) => [name, tf.fill([20], value)])),
    });
    const optimizer = adam({ learningRate: rate, beta1, beta2, epsilon });
    const noise = gaussianNoise({ noiseMultiplier: 0.3, allocation: 'proportional', key: key(1) });
    const history = Array.from({ length: 8 }, (_, step) => {
      const noised = noise.add({
        ...sumOf([1, 2 + step], 0.5),
        secondMoments: squares ? sumOf([1, 4], 0.4) : undefined,
      });
      optimizer.applyGradients(noised.grads);
      return noised;
    });

    // The averages are written out as sums over the history.
    const floored = new Set<boolean>();
    for (const variable of variables) {
      const { name } = variable;
      const expected = Array.from({ length: 20 }, (_, i) =>
        history.reduce((weight, _, last) => {
          const past = history.slice(0, last + 1);
          const terms = (beta: number, of: (noised: (typeof history)[0]) => number) =>
            past.map(
              (noised, t) =>
                (of(noised) * (1 - beta) * beta ** (last - t)) / (1 - beta ** (last + 1)),
            );
          const total = (values: number[]) => values.reduce((a, b) => a + b);
          const m = total(terms(beta1, ({ grads }) => grads[name].dataSync()[i]));
          const v = total(
            terms(
              beta2,
              ({ grads, stddevs, secondMoments }) =>
                secondMoments?.grads[name].dataSync()[i] ??
                grads[name].dataSync()[i] ** 2 - stddevs[name] ** 2,
            ),
          );
          const floor = Math.hypot(
            ...terms(
              beta2,
              ({ stddevs, secondMoments }) =>
                secondMoments?.stddevs[name] ?? Math.SQRT2 * stddevs[name] ** 2,
            ),
          );
          floored.add(v < floor);
          return weight - (rate * m) / (Math.sqrt(Math.max(v, floor)) + epsilon);
        }, 0),
      );
      expect([...variable.dataSync()]).toEqual(near(expected, 6));
    }
    expect(floored.size).toBe(2);
  },
);

test('the correction recovers the squared gradient, and its floor is the spread of the noise', () => {
  const [size, steps, beta2] = [2000, 500, 0.99];
  const variable = tf.variable(tf.zeros([size]));
  const clipped = oneGroup({ [variable.name]: tf.fill([size], 0.1) }, 1);
  const [optimizer, noise] = [
    adam({ beta2 }),
    gaussianNoise({ noiseMultiplier: 0.5, key: key(2) }),
  ];
  for (let step = 0; step < steps; step++)
    tf.tidy(() => optimizer.applyGradients(noise.add(clipped).grads));
  const { slots, numbers } = optimizerState(optimizer);
  const weight = 1 - beta2 ** steps;
  const { mean, variance } = tf.moments(tf.div(slots.secondMoments[0].values, weight));
  const measured = [
    mean.dataSync()[0],
    mean.dataSync()[0] - numbers.noiseMeans[0] / weight,
    Math.sqrt(variance.dataSync()[0]),
  ];
  // A NumPy simulation gives these.
  [0.26, 0.01, 0.026].forEach((value, i) =>
    expect(Math.abs(measured[i] - value)).toBeLessThan(0.002),
  );
  expect(Math.sqrt(numbers.noiseVariances[0]) / weight).toBeCloseTo(0.025, 3);
});

test('second moments that were disposed are an error, and are not quietly replaced', () => {
  const variable = tf.variable(tf.zeros([2]));
  const sum = zeroSum({ [variable.name]: [2, 1] });
  const grads = tf.tidy(
    () => gaussianNoise({ noiseMultiplier: 1 }).add({ ...sum, secondMoments: sum }).grads,
  );
  expect(() => adam().applyGradients(grads)).toThrow(/second moments/);
});

describe.each(['sgd', 'momentum', 'adam', 'adamW'])('%s', (name) => {
  test('trains a model through compile and fit', async () => {
    const model = tf.sequential({
      layers: [tf.layers.dense({ units: 1, inputShape: [1], kernelInitializer: 'zeros' })],
    });
    model.compile({ optimizer: optimizers[name](), loss: 'meanSquaredError' });
    const x = tf.tensor2d([[-1], [1]]);
    const { history } = await model.fit(x, x, { epochs: 5, verbose: 0 });
    expect(history.loss[4]).toBeLessThan(0.7);
    expect(history.loss[0]).toBe(1);
  });

  test('leaks no tensor', () => {
    const variables = variablesOf();
    const grads = Object.fromEntries(
      variables.map((variable) => [variable.name, tf.onesLike(variable)]),
    );
    const before = tf.memory();
    const optimizer = optimizers[name]();
    optimizer.applyGradients(grads);
    descend(optimizer, variables, 3);
    optimizer.dispose();
    expect(tf.memory()).toEqual(before);
    expect(() => optimizer.applyGradients(grads)).toThrow(/disposed/);
  });
});

test("gradients that would meet another variable's state are refused, and change nothing", () => {
  const [a, b] = [0, 1].map(() => tf.variable(tf.zeros([2])));
  const listOf = (...variables: tf.Variable[]) =>
    variables.map(({ name }) => ({ name, tensor: tf.ones([2]) }));
  const optimizer = adam();
  optimizer.applyGradients(listOf(a, b));
  const before = [weightsOf([a, b]), optimizerState(optimizer)];
  const cases: [unknown, RegExp][] = [
    [listOf(b), /same order/],
    [listOf(b, a), /same order/],
    [[...listOf(a), { name: b.name, tensor: tf.ones([1]) }], /shape \[2\]/],
    [{ grads: {}, stddev: 1 }, /no variable named 'grads'/],
    [undefined, /needs a map/],
  ];
  for (const [grads, message] of cases)
    expect(() => optimizer.applyGradients(grads as never)).toThrow(message);
  expect([weightsOf([a, b]), optimizerState(optimizer)]).toEqual(before);
});

test.each([
  () => sgd(0.1 as never),
  () => sgd({} as never),
  () => sgd({ learningRate: NaN }),
  () => sgd({ learningRate: (() => 1) as never }),
  () => sgd({ learningRate: 1, momentum: 1 }),
  () => adam({ beta2: 1 }),
  () => adam({ epsilon: 0 }),
  () => adam({ weightDecay: 0.1 } as never),
  () => adamW({ weightDecay: -1 }),
  () => adamW({ lr: 1 } as never),
])('bad options are refused (%#)', (make) => {
  expect(make).toThrow(ConfigurationError);
});
