import * as tf from '@tensorflow/tfjs';
import fc from 'fast-check';
import { ConfigurationError } from '../../lib/base/errors';
import type { Loss } from '../../lib/training/losses/losses';
import { type FunctionModel, toTrainable } from '../../lib/training/models/model';
import { Objective } from '../../lib/training/losses/objective';
import { expectClose } from './closeness';

const one = { inputs: 1, targets: 1 };
const passThrough: FunctionModel = { variables: [tf.variable(tf.scalar(0))], apply: (x) => x };

function lossOf(
  model: tf.LayersModel | FunctionModel,
  loss: Loss,
  ...columns: tf.Tensor[]
): number {
  return new Objective(toTrainable(model), loss).exampleLoss(one, columns).dataSync()[0];
}

function crossEntropy(logits: number[], label: number): number {
  return Math.log(logits.reduce((sum, logit) => sum + Math.exp(logit), 0)) - logits[label];
}

describe('named losses', () => {
  test('integer and one-hot labels both give the cross-entropy', () => {
    const logits = fc.array(fc.integer({ min: -40, max: 40 }), { minLength: 2, maxLength: 6 });
    fc.assert(
      fc.property(logits, fc.nat(), (values, pick) => {
        const label = pick % values.length;
        const forms = [
          tf.tensor1d([label], 'int32'),
          tf.tensor2d([[label]]),
          tf.tensor2d([values.map((_, index) => Number(index === label))]),
        ];
        for (const y of forms) {
          const loss = lossOf(passThrough, 'softmaxCrossEntropy', tf.tensor2d([values]), y);
          expect(loss).toBeCloseTo(crossEntropy(values, label), 4);
        }
      }),
      { seed: 1, numRuns: 30 },
    );
  });

  test.each([
    ['softmaxCrossEntropy', [[0, 30]], [0], [-1, 1]],
    ['sigmoidCrossEntropy', [[30]], [0], [1]],
    ['sigmoidCrossEntropy', [[0]], [1], [-0.5]],
  ] as const)('%s at %j keeps its gradient', (name, logits, label, expected) => {
    const objective = new Objective(toTrainable(passThrough), name);
    const gradient = tf.grad((x) => objective.exampleLoss(one, [x, tf.tensor([...label])]));
    expectClose(gradient(tf.tensor(logits as never)).dataSync(), expected);
  });

  test('regression losses average over the outputs', () => {
    const [x, y] = [tf.tensor2d([[1, 5]]), tf.tensor2d([[2, 2]])];
    expect(lossOf(passThrough, 'meanSquaredError', x, y)).toBe(5);
    expect(lossOf(passThrough, 'meanAbsoluteError', x, y)).toBe(2);
  });

  test.each([-1, 3, NaN])('the label %d contributes nothing', (label) => {
    const loss = lossOf(passThrough, 'softmaxCrossEntropy', tf.ones([1, 3]), tf.tensor([label]));
    expect(loss).toBeCloseTo(0, 10);
  });

  test('shapes that would broadcast are refused', () => {
    const wrong = (loss: Loss, x: number[], y: number[]) => () =>
      lossOf(passThrough, loss, tf.zeros(x), tf.zeros(y));
    expect(wrong('meanSquaredError', [1, 3], [1, 1])).toThrow(/\[rows, 1\].*\[rows, 3\]/);
    expect(wrong('softmaxCrossEntropy', [1, 2, 3], [1, 3, 2])).toThrow(ConfigurationError);
    expect(wrong('softmaxCrossEntropy', [1, 1], [1])).toThrow(/sigmoidCrossEntropy/);
    expect(wrong('crossEntropy' as Loss, [1, 2], [1])).toThrow(/'softmaxCrossEntropy'/);
  });
});

describe('padding', () => {
  const length = 512;
  const logits = tf.tensor1d([1, 2, 4]).reshape([1, 1, 3]).tile([1, length, 1]);
  const padded = (real: number[], fill: number): tf.Tensor =>
    tf.tensor2d([[...real, ...Array<number>(length - real.length).fill(fill)]]);
  const expected = (crossEntropy([1, 2, 4], 0) + crossEntropy([1, 2, 4], 2)) / 2;

  test('two real tokens in 512 are not diluted', () => {
    const byLabel = lossOf(passThrough, 'softmaxCrossEntropy', logits, padded([0, 2], -1));
    const mask = padded([1, 1], 0);
    const byMask = lossOf(passThrough, 'softmaxCrossEntropy', logits, padded([0, 2], 1), mask);
    expect(byLabel).toBeCloseTo(expected, 5);
    expect(byMask).toBeCloseTo(expected, 5);
  });

  test('a custom loss by position is averaged over the real positions', () => {
    const loss: Loss = (yTrue) => yTrue;
    expect(lossOf(passThrough, loss, logits, padded([2, 4], 9), padded([1, 1], 0))).toBe(3);
  });

  test('a sequence that is all padding gives zero', () => {
    expect(lossOf(passThrough, 'softmaxCrossEntropy', logits, padded([], -1))).toBeCloseTo(0, 10);
  });

  test("the model's own mask is honoured", () => {
    const model = tf.sequential({
      layers: [
        tf.layers.embedding({ inputDim: 5, outputDim: 2, inputLength: 4, maskZero: true }),
        tf.layers.dense({ units: 3 }),
      ],
    });
    const x = tf.tensor2d([[3, 1, 0, 0]]);
    const [[first, second]] = (model.predict(x) as tf.Tensor3D).arraySync();
    const y = tf.tensor2d([[2, 0, 1, 1]]);
    const before = tf.memory().numTensors;
    const loss = tf.tidy(() => lossOf(model, 'softmaxCrossEntropy', x, y));
    expect(loss).toBeCloseTo((crossEntropy(first, 2) + crossEntropy(second, 0)) / 2, 5);
    expect(tf.memory().numTensors).toBe(before);
  });

  test('a mask that fits no output is refused', () => {
    expect(() =>
      lossOf(passThrough, 'softmaxCrossEntropy', logits, padded([], 0), tf.ones([1, 7])),
    ).toThrow(/mask has shape \[7\]/);
  });
});

describe('a model that ends in its activation', () => {
  const dense = (activation?: 'softmax'): tf.layers.Layer =>
    tf.layers.dense({ units: 2, inputShape: [2], kernelInitializer: 'identity', activation });
  const endings: Record<string, () => tf.layers.Layer[]> = {
    'a dense layer': () => [dense('softmax')],
    'an activation layer': () => [dense(), tf.layers.activation({ activation: 'softmax' })],
    'a softmax layer': () => [dense(), tf.layers.softmax()],
    'a nested model': () => [dense(), tf.sequential({ layers: [dense('softmax')] })],
  };

  test.each(Object.keys(endings))('gives the logits of %s, and is left unchanged', (ending) => {
    const model = tf.sequential({ layers: endings[ending]() });
    const x = tf.tensor2d([[0, 30]]);
    const config = model.toJSON();
    expect(lossOf(model, 'softmaxCrossEntropy', x, tf.tensor1d([0]))).toBeCloseTo(30, 4);
    expectClose((model.predict(x) as tf.Tensor).dataSync(), [0, 1]);
    expect(model.toJSON()).toBe(config);
  });

  test('gives logits to its own loss, and probabilities to the next layer', () => {
    const input = tf.input({ shape: [2] });
    const first = dense('softmax').apply(input);
    const outputs = [first, dense().apply(first)] as tf.SymbolicTensor[];
    const objective = new Objective(
      toTrainable(tf.model({ inputs: input, outputs })),
      'softmaxCrossEntropy',
    );
    const columns = [tf.tensor2d([[0, 30]]), tf.zeros([1]), tf.zeros([1])];
    const [loss] = objective.exampleLoss({ inputs: 1, targets: 2 }, columns).dataSync();
    expect(loss).toBeCloseTo(30 + crossEntropy([0, 1], 0), 4);
  });
});
