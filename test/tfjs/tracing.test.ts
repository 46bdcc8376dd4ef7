import * as tf from '@tensorflow/tfjs';
import { inOrder } from '../../lib/compiler/graph/traversal';
import { traceLoss } from '../../lib/mechanisms/clipping/traced-loss';
import { isWatched } from '../../lib/tfjs/tracing/engine';
import { trace, traceInPasses } from '../../lib/tfjs/tracing/trace';
import { vmap } from '../../lib/tfjs/vmap';
import {
  expectMatchesLoop,
  flat,
  onBackend,
  randn,
  relativeError,
  variable,
} from '../mechanisms/clipping/reference';
import { cube, elementwise, withKernel } from './backends/user-kernels';

jest.spyOn(process, 'emitWarning').mockImplementation();
jest.spyOn(console, 'warn').mockImplementation();

const floats = (...shape) => [{ shape, dtype: 'float32' }];
const tokens = (...shape) => [{ shape, dtype: 'int32' }];
const held = () => [tf.memory().numTensors, tf.memory().numBytes, tf.backend().numDataIds()];

/** The size of the largest tensor that `fn` has a kernel make, or has the backend store or give out. */
function largestTouched(fn) {
  const [engine, backend] = [tf.engine(), tf.backend()];
  const spies = [
    jest.spyOn(engine, 'runKernelFunc'),
    jest.spyOn(backend, 'readSync'),
    jest.spyOn(backend, 'write'),
    jest.spyOn(backend, 'move'),
  ];
  try {
    fn();
    const [kernels, reads, writes, moves] = spies.map(({ mock }) => mock);
    // A custom gradient's function goes the same way as a kernel, but is traced.
    const made = kernels.results.filter((_, i) => kernels.calls[i][0].kernelName);
    return Math.max(
      ...made.flatMap(({ value }) => value).map(({ size }) => size),
      ...reads.results.map(({ value }) => value.length),
      ...writes.calls.map(([values]) => values.length),
      ...moves.calls.map(([, values]) => values.length),
    );
  } finally {
    spies.forEach((spy) => spy.mockRestore());
  }
}

describe.each(['native', 'cpu'])('on the %s backend', (backend) => {
  const check = (name, fn) => test(name, () => onBackend(backend, fn));

  check('nothing the size of a weight or an activation is computed, stored or read', () => {
    const [table, frozen, unused] = [variable([300, 64]), randn([64, 128]), variable([300, 64])];
    const loss = (ids) => {
      const rows = tf.dropout(tf.gather(table, tf.squeeze(ids)), 0.1);
      const [half] = tf.split(tf.matMul(rows, tf.tanh(frozen)), 2, 1);
      const hidden = vmap((row) => tf.add(row, tf.fill([32, 64], 0)).mean(0))(half);
      const logits = tf.matMul(hidden, table, false, true);
      return tf.logSoftmax(tf.mul(logits, tf.onesLike(logits))).mean();
    };
    const before = held();
    // The tokens are rehearsed, to see that they are in range.
    expect(largestTouched(() => traceLoss(loss, [table, unused], tokens(20)))).toBeLessThan(64);
    expect(held()).toEqual(before);
  });

  check('a tensor may be larger than any that could be allocated', () => {
    const w = variable([1]);
    const loss = (x) => tf.mul(tf.mul(x, w), tf.transpose(x)).sum(1).mean();
    expect(traceLoss(loss, [w], floats(2 ** 20)).outputs.map(({ shape }) => shape)).toEqual([
      [],
      [1],
    ]);
  });

  check('what follows from constants alone can be read, even once they are disposed', () => {
    const source = tf.tensor([1, 2, 2, 5]);
    const fn = vmap((x) => {
      const own = tf.mul(source, tf.fill([4], 2));
      const shifted = tf.add(own, 1);
      own.dispose();
      const distinct = tf.unique(shifted).values;
      const large = tf.greater(shifted, 4).arraySync();
      return tf.mul(x, distinct).add(large[3] + tf.ones([5000]).sum().arraySync());
    });
    expect(flat([fn(tf.tensor([1]))])).toEqual([5004, 5006, 5012]);
  });

  check('a constant that the first call caches has its values', () => {
    const [w, source] = [variable([3, 2]), randn([2, 3])];
    const expected = flat([tf.exp(tf.transpose(source))]);
    let cached;
    const loss = (x) => {
      cached ??= tf.keep(tf.exp(tf.transpose(source)));
      source.dispose();
      return tf.matMul(x, tf.mul(w, cached)).square().sum();
    };
    traceLoss(loss, [w], floats(3));
    expect(relativeError(flat([cached]), expected)).toBeLessThan(1e-6);
    expectMatchesLoop(loss, [w], [randn([5, 3])]);
  });

  check('what a function keeps is an ordinary tensor afterwards', () => {
    const w = tf.variable(tf.tensor([1, 2]));
    const before = held();
    const kept = [];
    const keeps = ([x]) => {
      kept.push(...[tf.mul(x, w), tf.mul(w, 3), tf.less(w, 2)].map(tf.keep));
      return [x];
    };
    trace(keeps, floats(2));
    tf.tidy(() => {
      expect(flat(kept.slice(0, 3))).toEqual([0, 0, 3, 6, 1, 0]);
      expect(flat([tf.add(kept[0], kept[1])])).toEqual([3, 6]);
    });
    tf.dispose(kept);
    expect(held()).toEqual(before);
  });

  check('a kernel with no lowering runs, between others that do not', () => {
    const w = variable([4]);
    // Only a dilation with both strides and gaps has none.
    const peaks = (x) => tf.dilation2d(x.reshape([4, 1, 1]), tf.zeros([2, 1, 1]), 2, 'same', 2);
    const loss = (x) => tf.mul(peaks(tf.mul(x, w)), peaks(tf.square(w))).sum();
    const before = held();
    traceLoss(loss, [w], floats(4));
    expect(held()).toEqual(before);
    expectMatchesLoop(loss, [w], [randn([5, 4])]);
  });

  check('a kernel that refuses zeros gets what the function makes of them', () => {
    const inverse = elementwise((value) => {
      if (value === 0) throw new Error('singular');
      return 1 / value;
    });
    withKernel('Cube', 'cpu', inverse, () => {
      expect(flat([vmap((x) => cube(tf.add(x, 1)))(tf.tensor([[1], [3]]))])).toEqual([0.5, 0.25]);
      expect(() => trace(([x]) => [cube(tf.mul(x, 2))], floats(1))).toThrow(/singular/);
    });
  });

  describe('an error', () => {
    const table = variable([5, 3]);
    const one = tf.scalar(1, 'int32');
    const disposed = tf.ones([3]);
    disposed.dispose();
    test.each([
      [(x) => tf.matMul(tf.exp(x), table), /inner shapes \(3\) and \(5\)/],
      [(x) => tf.add(tf.exp(x), table.reshape([3, 5])), /could not be broadcast/],
      [(x) => tf.reshape(tf.exp(x), [4]), /must match the product of shape/],
      [(x) => tf.slice(tf.exp(x), [0, 2], [1, 2]), /would overflow/],
      [() => tf.gather(table, tf.range(0, 6, 1, 'int32')), /value 5 is not in \[0, 4\]/],
      [(x) => tf.gather(tf.exp(table), x.toInt().sub(one)), /value -1 is not in/],
      [(x) => tf.add(x, disposed), /disposed/],
      [() => tf.scalar(tf.reshape(table, [-1]).dataSync()[0]), /reads the values/],
      [(x) => tf.scalar(tf.searchSorted([[0]], x).dataSync()[0]), /reads the values/],
      [(x) => tf.scalar(tf.dropout(tf.ones([3]), 0.5).dataSync()[0]).add(x), /reads the values/],
      [(x) => vmap((y) => tf.mul(y, x.dataSync()[0]))(table), /reads the values/],
      [(x) => tf.add(x, tf.fill([2000, 1], Math.random())), /random values of its own/],
      [(x) => tf.add(x, tf.randomUniform([2000, 1])), /random values of its own/],
      [tf.grad((x) => tf.matMul(tf.exp(x), table)), /inner shapes/],
    ])('%# reaches the user, and leaves nothing behind', (fn, message) =>
      onBackend(backend, () => {
        // A tensor that has been used elsewhere moves here.
        tf.tidy(() => void [table, one].map(tf.clone));
        const before = held();
        expect(() => trace(([x]) => [fn(x)], floats(1, 3))).toThrow(message);
        expect(held()).toEqual(before);
      }),
    );
  });

  check('a gradient of a gradient is traced', () => {
    const second = tf.grad(tf.grad((x) => tf.mean(tf.mul(tf.square(x), x))));
    expect(flat([vmap(second)(tf.tensor([[1, 2]]))])).toEqual([3, 6]);
  });
});

test("a user's gradient of a sum is used", () => {
  const original = tf.getGradient('Sum');
  const gradFunc = (_, [x]) => ({ x: () => tf.fill(x.shape, 7) });
  tf.registerGradient({ ...original, gradFunc });
  try {
    expect(flat([vmap(tf.grad(tf.sum))(tf.ones([1, 2]))])).toEqual([7, 7]);
  } finally {
    tf.registerGradient(original);
  }
});

test('between the passes of a trace, the engine is as it was', () => {
  const w = tf.tidy(() => tf.variable(tf.scalar(0)));
  const before = held();
  const passes = traceInPasses(([x]) => [tf.dropout(tf.mul(x, w), 0.5)], floats(2));
  let pass;
  while (!(pass = passes.next()).done) {
    expect([isWatched(), held()]).toEqual([false, before]);
    tf.tidy(() => {
      w.assign(tf.add(w, 1));
      expect(new Set(tf.dropout(tf.ones([99]), 0.5).dataSync())).toEqual(new Set([0, 2]));
    });
  }
  expect(w.arraySync()).toBe(2);
  expect([[...pass.value.captured.values()], pass.value.draws.size]).toEqual([[w], 1]);
});

test('a function that kept a tensor is refused again, and not traced with it frozen', () => {
  const w = variable([2]);
  let kept;
  const loss = (x) => tf.sum(tf.mul(tf.add(x, w), (kept ??= tf.keep(w.mul(2)))));
  for (let i = 0; i < 2; i++) expect(() => traceLoss(loss, [w], floats(2))).toThrow(/keeps state/);
});

test('a large tensor of zeros may be written to before it is used', () => {
  const w = variable([40]);
  const loss = (x) => {
    const shift = tf.zeros([40, 40]);
    for (let i = 1; i < 40; i++) shift.bufferSync().set(1, i - 1, i);
    return tf.sum(tf.mul(tf.matMul(x, shift), w));
  };
  expectMatchesLoop(loss, [w], [randn([3, 40])]);
});

test('a constant that changes nothing must still fit', () => {
  expect(() => trace(([x]) => [tf.prelu(x, tf.ones([3]))], floats(4))).toThrow(/broadcast/);
});

test('behind a mean over positions, a dense layer has one product for them all on the way back', () => {
  const [v, w] = [variable([4, 5]), variable([5, 3])];
  const loss = (x) => tf.sum(tf.sin(tf.matMul(tf.tanh(tf.matMul(x.squeeze([0]), v)), w).mean(0)));
  const products = inOrder(traceLoss(loss, [v, w], floats(7, 4)).outputs).filter(
    ({ op }) => op === 'matMul',
  );
  expect(products.filter(({ inputs }) => inputs[0].shape.includes(7))).toHaveLength(3);
  expectMatchesLoop(loss, [v, w], [randn([5, 7, 4])]);
});
