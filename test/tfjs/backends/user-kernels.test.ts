import * as tf from '@tensorflow/tfjs';
import { clippedGrad } from '../../../lib/mechanisms/clipping';
import { flat, onBackend } from '../../mechanisms/clipping/reference';
import { cube, elementwise, withKernel } from './user-kernels';

const warn = jest.spyOn(process, 'emitWarning').mockImplementation();
jest.spyOn(console, 'warn').mockImplementation(); // TensorFlow.js's, of a kernel registered again
beforeEach(() => warn.mockClear());

/** The sum over two examples of the gradient of f(w·x) at w = 1, unclipped. */
function privateGradient(f) {
  const w = tf.variable(tf.ones([1]));
  const clip = clippedGrad((x) => tf.sum(f(tf.mul(x, w))), { variables: [w], clipNorm: 1e3 });
  return flat(clip(tf.tensor([[1], [2]])).grads)[0];
}
const warningOf = (kernel) => [
  expect.stringMatching(`${kernel} kernel .* example by example`),
  expect.objectContaining({ code: 'HUSHGRAD_UNBATCHED_KERNEL' }),
];

describe('a new kernel for cpu', () => {
  const cubes = elementwise((value) => value ** 3);

  test('runs on native at once, has its gradient, and goes when it is unregistered', () => {
    const x = tf.add([1, 2], 1);
    withKernel('Cube', 'cpu', cubes, () => {
      expect(flat([cube(x), tf.grad(cube)(x)])).toEqual([8, 27, 12, 27]);
    });
    expect(() => cube(x)).toThrow("'Cube' not registered for backend 'native'");
  });

  test('runs example by example in a private step', () =>
    withKernel('Cube', 'cpu', cubes, () => {
      expect(privateGradient(cube)).toBe(3 + 24);
      expect(warn.mock.calls).toEqual([warningOf('Cube')]);
    }));

  test('may keep the memory of its input', () => {
    const kernelFunc = ({ inputs: { x }, backend }) =>
      backend.makeTensorInfo(x.shape, x.dtype, backend.data.get(x.dataId).values);
    const kept = withKernel('Cube', 'cpu', { kernelFunc }, () =>
      tf.tidy(() => cube(tf.add([1, 2], 1))),
    );
    [8, 9].map((value) => tf.add([0, 0], value));
    expect(flat([kept])).toEqual([2, 3]);
  });

  test('is set up once for the backend that runs it', () => {
    const setupFunc = jest.fn();
    withKernel('Cube', 'cpu', { ...cubes, setupFunc }, () => cube(cube(tf.ones([1]))));
    expect(setupFunc.mock.calls.map(([backend]) => backend === tf.backend())).toEqual([true]);
  });
});

describe.each([
  ['Exp', 'cpu', 'native'],
  ['Expm1', 'native', 'native'],
  ['Log1p', 'cpu', 'cpu'],
])('a kernel in place of %s for %s, on the %s backend', (name, registeredFor, backend) => {
  const f = tf[name.toLowerCase()];
  // The floor is flat, so the gradient of f(⌊wx⌋)·wx is f(x)·x.
  const times = (y) => tf.mul(f(tf.floor(y)), y);
  const outcome = () => [...flat([f(tf.tensor([2]))]), privateGradient(times)];

  test('is used eagerly and in a private step, until the first is restored', () =>
    onBackend(backend, () => {
      const usual = outcome();
      withKernel(
        name,
        registeredFor,
        elementwise((value) => 10 * value),
        () => {
          expect(outcome()).toEqual([20, 10 + 40]);
          expect(warn).toHaveBeenCalledWith(...warningOf(name));
        },
      );
      expect(outcome()).toEqual(usual);
    }));
});

test('a kernel for native comes before one for cpu', () => {
  const [one, two] = [1, 2].map((value) => elementwise(() => value));
  for (const name of ['Cube', 'Neg']) {
    const call = () => flat([tf.engine().runKernel(name, { x: tf.zeros([1]) })]);
    expect(withKernel(name, 'native', one, () => withKernel(name, 'cpu', two, call))).toEqual([1]);
  }
});

test('native keeps a kernel that is unregistered for cpu, and still compiles it', () => {
  const original = tf.getKernel('Square', 'cpu');
  tf.unregisterKernel('Square', 'cpu');
  try {
    expect([...flat([tf.square([3])]), privateGradient(tf.square)]).toEqual([9, 2 + 8]);
    expect(warn).not.toHaveBeenCalled();
  } finally {
    tf.registerKernel(original);
  }
});

test("a private step is refused if the user's kernel adds in fewer bits", () => {
  const add = tf.getKernel('Add', 'cpu').kernelFunc;
  const round = elementwise((value) => Math.round(value * 256) / 256).kernelFunc;
  const kernelFunc = (call) => round({ ...call, inputs: { x: add(call) } });
  const w = tf.variable(tf.ones([1]));
  const clip = clippedGrad((x) => tf.sum(tf.mul(x, w)), { variables: [w], clipNorm: 1 });
  withKernel('Add', 'cpu', { kernelFunc }, () => {
    expect(() => privateGradient(tf.square)).toThrow(/full float32.*own kernel for Add/);
    // train prepares before it charges.
    expect(() => clip.prepare({ shape: [1], dtype: 'float32' })).toThrow(/full float32/);
  });
});

test.each(['native', 'cpu'])(
  'on %s, a kernel that mixes its rows never sees two records',
  (name) => {
    const product = tf.getKernel('BatchMatMul', 'cpu').kernelFunc;
    const kernelFunc = (call) => {
      const x = product(call);
      const unit = Math.max(...call.backend.data.get(x.dataId).values.map(Math.abs)) / 127 || 1;
      const quantise = elementwise((value) => Math.round(value / unit) * unit).kernelFunc;
      return quantise({ ...call, inputs: { x } });
    };
    const w = tf.variable(tf.ones([1, 1, 2, 2]));
    // The convolution is lowered to a product, which the loss itself never calls on the whole chunk.
    const loss = (x) => {
      const image = tf.conv2d(x.reshape([1, 1, 1, 2]), w, 1, 'same');
      return tf.add(image.square().sum(), x.matMul(tf.ones([2, 1])).sum());
    };
    const rows = Array.from({ length: 50 }, () => [1, 1]);
    const [without, withRecord] = onBackend(name, () =>
      withKernel('BatchMatMul', 'cpu', { kernelFunc }, () => {
        const clip = clippedGrad(loss, { variables: [w], clipNorm: 1 });
        return [rows, [...rows, [1e4, 1e4]]].map((batch) => flat(clip(tf.tensor(batch)).grads));
      }),
    );
    expect(Math.hypot(...without.map((value, i) => value - withRecord[i]))).toBeCloseTo(1, 3);
  },
);
