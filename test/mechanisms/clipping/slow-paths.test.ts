import * as tf from '@tensorflow/tfjs';
import { clippedGrad } from '../../../lib/mechanisms/clipping';
import { ConfigurationError } from '../../../lib/base/errors';
import { vmap } from '../../../lib/tfjs/vmap';
import { CASES } from './neighbours/cases';
import { checkNeighbours, quickly } from './neighbours/check';
import { distance, flat, onBackend } from './reference';

const warn = jest.spyOn(process, 'emitWarning').mockImplementation();
const linear = (w) => (x) => tf.sum(tf.mul(x, w));

/** A backend with the plain one's kernels, some of which keep only 8 bits, rounded down. */
function registerCoarse(backendName, kernels) {
  tf.registerBackend(backendName, tf.findBackendFactory('cpu'), -1);
  for (const { kernelName, kernelFunc } of tf.getKernelsForBackend('cpu')) {
    const coarse = (call) => {
      const result = kernelFunc(call);
      const { values } = call.backend.data.get(result.dataId);
      const bits = new Uint32Array(values.buffer, values.byteOffset, values.length);
      if (result.dtype === 'float32') bits.forEach((word, i) => (bits[i] = word & 0xffff0000));
      return result;
    };
    tf.registerKernel({
      kernelName,
      backendName,
      kernelFunc: kernels.includes(kernelName) ? coarse : kernelFunc,
    });
  }
}

describe('a step that is not compiled warns once, and names its cause', () => {
  const x = () => tf.ones([3, 2]);
  const directly = (clip) => clip(x());
  const causes = {
    "the backend is 'cpu'": ['cpu', linear, directly],
    'SearchSorted kernel': [
      'native',
      (w) => (x) => linear(w)(tf.mul(x, tf.searchSorted([[0]], x))),
      directly,
    ],
    // This one does not depend on the example, so it needs no batching.
    'BitwiseAnd kernel': [
      'native',
      (w) => (x) =>
        linear(w)(tf.mul(x, tf.bitwiseAnd(tf.ones([2], 'int32'), tf.ones([2], 'int32')))),
      directly,
    ],
    'gradient tape': ['native', linear, (clip) => tf.grad((y) => (clip(x()), y.square()))(x())],
    'inside vmap': ['native', linear, (clip) => vmap((rows) => clip(rows).grads)(x().expandDims())],
  };
  const warningsOf = (backend, lossOf, call) =>
    onBackend(backend, () => {
      warn.mockClear();
      for (let again = 0; again < 2; again++) {
        const w = tf.variable(tf.ones([2]));
        const clip = clippedGrad(lossOf(w), { variables: [w], clipNorm: 1 });
        [clip, clip].forEach(call);
      }
      return warn.mock.calls.map(([message]) => message);
    });

  // First, because a cause that has been named once stays silent.
  test('a compiled step does not', () => {
    expect(warningsOf('native', linear, directly)).toEqual([]);
  });

  test.each(Object.keys(causes))('%s', (cause) => {
    expect(warningsOf(...causes[cause])).toEqual([expect.stringContaining(cause)]);
  });
});

describe.each(['native', 'cpu'])('with a kernel that has no rule, on the %s backend', (backend) => {
  /** The kernel is on a constant, which keeps the step from being compiled without a loop. */
  const clipperOf = (loss, w, options) =>
    clippedGrad((x) => loss(tf.mul(x, tf.topk(tf.ones([1]), 1, false).values)), {
      variables: [w],
      clipNorm: 0.1,
      ...options,
    });

  test('one more record among 65,536 stays within the bound', () =>
    onBackend(backend, () => {
      const [count, w] = [65_536, tf.variable(tf.zeros([2, 3]))];
      const loss = (x) => tf.sum(tf.mul(tf.matMul(x, w), [1, 1.3, 1.9]));
      const clip = clipperOf(loss, w, { normalizeBy: count, chunkSize: count });
      const [without, withIt] = [count, count + 1].map((size) => clip(tf.fill([size, 2], 1.7)));
      expect(distance(flat(without.grads), flat(withIt.grads))).toBeLessThanOrEqual(
        withIt.sensitivity,
      );
    }));

  test('chunks, and users, are added up with one rounding', () =>
    onBackend(backend, () => {
      const w = tf.variable(tf.zeros([1]));
      const clip = clipperOf(linear(w), w, { chunkSize: 1 });
      const [one] = flat(clip(tf.ones([1, 1])).grads);
      expect(flat(clip(tf.ones([200, 1])).grads)).toEqual([Math.fround(200 * one)]);

      const byUser = clipperOf(linear(w), w).byUser;
      const users = (count) => flat(byUser(Array(count).fill(33), tf.ones([33 * count, 1])).grads);
      expect(users(60)).toEqual([Math.fround(60 * users(1)[0])]);
    }));
});

describe('on a backend that we do not know', () => {
  test.each(['dense', 'factored', 'embedding', 'a crowd, factored'])(
    'the bound does not depend on its sums and products: %s',
    (name) => {
      if (!tf.findBackendFactory('coarse'))
        registerCoarse('coarse', ['Sum', 'BatchMatMul', 'UnsortedSegmentSum', 'Sqrt', 'Square']);
      onBackend('coarse', () =>
        checkNeighbours(CASES[name], { ...quickly(CASES[name], 1), bits: true }),
      );
    },
  );

  test('a step is refused if it does not add in float32', () => {
    registerCoarse('short', ['Add']);
    onBackend('short', () => {
      const w = tf.variable(tf.zeros([2]));
      const step = () => clippedGrad(linear(w), { variables: [w], clipNorm: 1 })(tf.ones([1, 2]));
      expect(step).toThrow(ConfigurationError);
      expect(step).toThrow(/'short' backend does not add in full float32.*setBackend/);
    });
  });
});
