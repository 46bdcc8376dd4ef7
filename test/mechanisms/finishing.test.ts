import * as tf from '@tensorflow/tfjs';
import fc from 'fast-check';
import {
  bisrStrategy,
  bltStrategy,
  bsrStrategy,
  dpftrl,
  identityStrategy,
} from '../../lib/accounting';
import { fillGaussian, indexKey, key, purposeKey } from '../../lib/base/random';
import { device } from '../../lib/compiler/devices/cpu';
import { PART_SIZE } from '../../lib/mechanisms/finishing';
import { sharedGaussianNoise } from '../../lib/mechanisms/noise/gaussian';
import { sharedMfGaussianNoise } from '../../lib/mechanisms/noise/mf-gaussian';
import {
  adam,
  canFuse,
  optimizerState,
  sgd,
  takeFusedStep,
  weightAverage,
} from '../../lib/mechanisms/optimizers';
import { runOf } from '../../lib/privacy/accounting/dpftrl/run';
import { inverseColumn, outputScales, type Strategy } from '../../lib/privacy/strategies';
import { train } from '../../lib/training';
import { oneGroup } from './noise/sums';
import { optimizers } from './optimizers/problem';

beforeEach(() => tf.setBackend('native'));
afterEach(() => jest.restoreAllMocks());

const processOf = (strategy: Strategy) =>
  dpftrl.mfGaussian(0.3, strategy, { steps: 24, minSep: 24, maxParticipations: 1 });
const strategies = {
  identity: identityStrategy(),
  // More terms than one command takes.
  BSR: bsrStrategy({ bandwidth: 18 }),
  BISR: bisrStrategy({ bandwidth: 3 }),
  BLT: bltStrategy({ maxBuffers: 2 }),
};
const processes = new Map(Object.entries(strategies).map(([name, s]) => [name, processOf(s)]));
const kinds = ['independent', ...processes.keys()];
const noiseOf = (kind: string, allocation?: 'proportional') =>
  processes.has(kind)
    ? sharedMfGaussianNoise({ process: processes.get(kind)!, allocation, key: key(1) })
    : sharedGaussianNoise({ noiseMultiplier: 0.3, allocation, key: key(1) });

const fused = ['tf sgd', 'tf momentum', 'tf adam', 'sgd', 'momentum', 'adam', 'adamW'];
fused.push('tf adamax', 'tf rmsprop', 'tf adadelta');
const variablesOf = (shapes: number[][]) =>
  tf.tidy(() => shapes.map((shape, i) => tf.variable(tf.fill(shape, i + 1))));

/** The gradient of ½‖w‖², with a group for each variable. */
function sumOf(variables: tf.Variable[], squares = false) {
  const sum = (of: (variable: tf.Variable) => tf.Tensor) => ({
    ...oneGroup(Object.fromEntries(variables.map((v) => [v.name, of(v)])), 1),
    groups: variables.map(({ name }, i) => ({ names: [name], sensitivity: i + 1 })),
  });
  return { ...sum((v) => v.clone()), secondMoments: squares ? sum((v) => v.square()) : undefined };
}

interface Case {
  optimizer: string;
  kind: string;
  shapes: number[][];
  squares: boolean;
  penalised: boolean;
  steps: number;
}

function run(backend: string, fuse: boolean, given: Case) {
  void tf.setBackend(backend);
  const before = tf.memory().numTensors;
  const [optimizer, noise] = [optimizers[given.optimizer](), noiseOf(given.kind, 'proportional')];
  const variables = variablesOf(given.shapes);
  const { name } = variables.at(-1)!;
  for (let step = 0; step < given.steps; step++) {
    tf.tidy(() => {
      const clipped = sumOf(variables, given.squares);
      const penalties = given.penalised ? { [name]: variables.at(-1)!.mul(0.1) } : undefined;
      if (fuse) return takeFusedStep(optimizer, noise, clipped, penalties);
      const { grads } = noise.add(clipped);
      if (penalties) grads[name] = grads[name].add(penalties[name]);
      optimizer.applyGradients(grads);
    });
  }
  const result = {
    held: tf.memory().numTensors - before,
    weights: variables.map((variable) => variable.dataSync().slice()),
    optimizer: optimizerState(optimizer),
    noise: noise.state(),
  };
  for (const held of [optimizer, noise, ...variables]) held.dispose();
  return result;
}

/** Every number in a tree. */
const numbersOf = (tree: unknown): number[] =>
  typeof tree === 'object'
    ? Object.values(tree ?? {}).flatMap(numbersOf)
    : typeof tree === 'number'
      ? [tree]
      : [];

test.each(fused)('a fused step of %s is applyGradients on the plain backend', (optimizer) => {
  const shape = fc.array(fc.integer({ min: 1, max: 5 }), { maxLength: 3 });
  fc.assert(
    fc.property(
      fc.record({
        optimizer: fc.constant(optimizer),
        kind: fc.constantFrom(...kinds),
        shapes: fc.array(shape, { minLength: 1, maxLength: 3 }),
        squares: fc.boolean(),
        penalised: fc.boolean(),
        steps: fc.integer({ min: 1, max: 5 }),
      }),
      (given) => {
        const expected = numbersOf(run('cpu', false, given));
        for (const [backend, fuse] of [
          ['native', true],
          ['native', false],
          ['cpu', true],
        ] as const) {
          expect(numbersOf(run(backend, fuse, given))).toEqual(expected);
        }
      },
    ),
    { seed: fused.indexOf(optimizer), numRuns: 8 },
  );
});

test.each(kinds)('%s noise and any fused update are one program, compiled once', (kind) => {
  const [load, call] = [jest.spyOn(device(), 'load'), jest.spyOn(device(), 'run')];
  const variables = variablesOf([[7, 3], [3], [0], [], [11]]);
  for (const name of fused) {
    const [optimizer, noise] = [optimizers[name](), noiseOf(kind)];
    for (let step = 0; step < 20; step++) {
      const clipped = sumOf(variables);
      if (step === 3) (optimizer as tf.SGDOptimizer).setLearningRate?.(0.01);
      for (const spy of [load, call]) spy.mockClear();
      tf.tidy(() => takeFusedStep(optimizer, noise, clipped));
      if (step > 0) expect([load.mock.calls.length, call.mock.calls.length]).toEqual([0, 1]);
    }
    expect([optimizer.iterations, noise.position]).toEqual([20, 20]);
  }
});

test("in a loop of one's own, noise, update and average are a program each", () => {
  const variables = variablesOf(Array.from({ length: 30 }, (_, i) => [i + 1]));
  const [optimizer, noise, average] = [
    adam(),
    noiseOf('independent'),
    weightAverage({ variables }),
  ];
  const step = () => {
    optimizer.applyGradients(noise.add(sumOf(variables)).grads);
    average.update();
  };
  tf.tidy(step);
  const call = jest.spyOn(device(), 'run');
  tf.tidy(step);
  expect(call).toHaveBeenCalledTimes(3);
});

describe('a model of several parts', () => {
  const sizes = [5, PART_SIZE - 2, 0, 21];
  const total = PART_SIZE + 24;
  const ends = (values: ArrayLike<number>) =>
    [0, 1, 2, 3, 4, -3, -2, -1].map((i) => Array.prototype.at.call(values, i));

  test('gets the Gaussians of each position, to the bit', () => {
    const variables = variablesOf(sizes.map((size) => [size]));
    const { grads, stddev } = noiseOf('independent').add(sumOf(variables));
    const stepKey = indexKey(purposeKey(key(1), 'independent noise'), 0);
    variables.forEach(({ name, size }, i) => {
      const z = fillGaussian(indexKey(stepKey, i), new Float32Array(size), stddev);
      const expected = z.map((value) => value + (i + 1));
      const { buffer, byteOffset, byteLength } = grads[name].dataSync();
      const bytes = Buffer.from(buffer, byteOffset, byteLength);
      expect(bytes.equals(Buffer.from(expected.buffer))).toBe(true);
    });
    tf.dispose([grads, variables]);
  });

  test.each(['BSR', 'BISR', 'BLT'])('moves by C⁻¹z under %s, with idle second moments', (kind) => {
    const process =
      kind === 'BSR' ? processOf(bsrStrategy({ bandwidth: 2 })) : processes.get(kind)!;
    const { strategy } = runOf('test', process);
    const [column, scales] = [inverseColumn(strategy), outputScales(strategy)];
    const noise = sharedMfGaussianNoise({ process, key: key(1) });
    const variables = tf.tidy(() => sizes.map((size) => tf.variable(tf.zeros([size]))));
    const zeros = oneGroup(Object.fromEntries(variables.map((v) => [v.name, v.clone()])), 1);
    const optimizer = sgd({ learningRate: 1 });
    const stream = indexKey(purposeKey(key(1), 'correlated noise'), 0);
    const [z, expected]: number[][][] = [[], sizes.map(() => new Array(8).fill(0))];
    for (let t = 0; t < 3; t++) {
      takeFusedStep(optimizer, noise, { ...zeros, secondMoments: zeros });
      const drawn = fillGaussian(indexKey(stream, t), new Float32Array(total));
      z.push([drawn.subarray(0, 5), drawn.subarray(5, -21), [], drawn.subarray(-21)].flatMap(ends));
      for (let s = 0; s <= t; s++) {
        const gain = 0.3 * Math.SQRT2 * scales[t] * column[t - s];
        z[s].forEach((value, i) => (expected[i >> 3][i & 7] -= gain * value));
      }
    }
    for (const i of [0, 1, 3]) {
      expect(ends(variables[i].dataSync())).toEqual(expected[i].map((x) => expect.closeTo(x, 4)));
    }
    noise.restore(noise.state()); // refuses a stream that has fallen behind
    noise.dispose();
    tf.dispose([zeros.grads, variables]);
  });

  test("advances the powers of TensorFlow.js's Adam once a step", () => {
    const given = { optimizer: 'tf adam', kind: 'independent', squares: false, penalised: true };
    const [ours, theirs] = [true, false].map((fuse) =>
      run('native', fuse, { ...given, shapes: sizes.map((size) => [size]), steps: 2 }),
    );
    expect(ours.weights.map(ends)).toEqual(theirs.weights.map(ends));
    expect(ours.optimizer.scalars).toEqual(theirs.optimizer.scalars);
  });

  test.each(['independent', 'identity'])('never reuses %s noise after a failure', (kind) => {
    const variables = variablesOf(sizes.map((size) => [size]));
    const [noise, clipped] = [noiseOf(kind), sumOf(variables)];
    jest.spyOn(variables[3], 'assign').mockImplementation(() => {
      throw new Error('out of memory');
    });
    expect(() => takeFusedStep(sgd({ learningRate: 1 }), noise, clipped)).toThrow(/memory/);
    if (kind === 'independent') expect(noise.position).toBe(1);
    else expect(() => noise.add(clipped)).toThrow(/disposed/);
    tf.dispose([clipped.grads, variables]);
  });
});

test('a variable that is listed twice, has no gradient or an integer one, moves as in TensorFlow.js', () => {
  const [ours, theirs] = [
    sgd({ learningRate: 0.1, momentum: 0.5 }),
    tf.train.momentum(0.1, 0.5),
  ].map((optimizer) => {
    const [a, b, c] = variablesOf([[2], [2], [2]]);
    const tensors = [tf.tensor1d([1, 2]), tf.tensor1d([3, 4]), null, tf.tensor1d([5, 6], 'int32')];
    const list = [a, a, b, c].map(({ name }, i) => ({ name, tensor: tensors[i]! }));
    for (let step = 0; step < 2; step++) optimizer.applyGradients(list);
    return [a, b, c].map((variable) => variable.arraySync());
  });
  expect(ours).toEqual(theirs);
  const { name } = tf.variable(tf.zeros([1], 'int32'));
  expect(() => adam().applyGradients({ [name]: tf.ones([1]) })).toThrow(/float32 variable/);
});

test('train calls an applyGradients that is overridden, and ends where the fused step does', async () => {
  let calls = 0;
  class Counting extends tf.AdamOptimizer {
    override applyGradients(grads: never) {
      calls++;
      super.applyGradients(grads);
    }
  }
  const patched = adam({ learningRate: 0.1 });
  const spy = jest.spyOn(patched, 'applyGradients');
  const weightsAfter = async (optimizer: tf.Optimizer) => {
    const layer = tf.layers.dense({
      inputShape: [2],
      units: 2,
      kernelInitializer: 'ones',
      kernelRegularizer: tf.regularizers.l2({ l2: 0.1 }),
      kernelConstraint: tf.constraints.maxNorm({ maxValue: 1.3 }),
    });
    const model = tf.sequential({ layers: [layer] });
    await train(
      model,
      { x: tf.range(0, 32).reshape([16, 2]), y: tf.ones([16, 2]) },
      {
        loss: 'meanSquaredError',
        optimizer,
        batchSize: 4,
        steps: 3,
        privacy: { noiseMultiplier: 2, delta: 1e-3, clipNorm: 1 },
        key: key(1),
      },
    );
    return model.getWeights().map((weight) => weight.arraySync());
  };
  for (const [plain, own] of [
    [tf.train.adam(0.1), new Counting(0.1, 0.9, 0.999)],
    [adam({ learningRate: 0.1 }), patched],
  ]) {
    expect([canFuse(plain), canFuse(own)]).toEqual([true, false]);
    expect(await weightsAfter(own)).toEqual(await weightsAfter(plain));
  }
  expect([calls, spy.mock.calls.length]).toEqual([3, 3]);
});
