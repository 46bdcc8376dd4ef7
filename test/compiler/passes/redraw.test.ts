import * as tf from '@tensorflow/tfjs';
import fc from 'fast-check';
import { fillGaussian, fillUniform, key } from '../../../lib/base/random';
import { device } from '../../../lib/compiler/devices/cpu';
import { drawnRows } from '../../../lib/compiler/graph/draws';
import { input } from '../../../lib/compiler/graph/node';
import { clippedGrad } from '../../../lib/mechanisms/clipping';
import { keyWords } from '../../../lib/tfjs/backends/key-words';
import { ChunkedFunction } from '../../../lib/tfjs/interpreter/chunked-function';
import { flat, randn, variable } from '../../mechanisms/clipping/reference';
import { onActiveDevice } from '../fused/harness';

afterEach(() => jest.restoreAllMocks());

test("a program draws any rows of a key's stream, with the host's bits", () => {
  const fills = { uniform: fillUniform, gaussian: fillGaussian };
  const property = fc.property(
    fc.constantFrom('uniform', 'gaussian'),
    fc.array(fc.nat(5), { minLength: 1, maxLength: 8 }),
    fc.integer({ min: 1, max: 70 }),
    (distribution, rows, width) => {
      const inputs = [8 * rows.length, rows.length].map((size) =>
        input({ shape: [size], dtype: 'int32' }),
      );
      const values = [
        new Int32Array(rows.flatMap(() => [...keyWords(key(4))])),
        new Int32Array(rows),
      ];
      const drawn = onActiveDevice(inputs, drawnRows(distribution, ...inputs, [width]), values);
      const stream = [...fills[distribution](key(4), new Float32Array(6 * width))];
      expect([...drawn]).toEqual(
        rows.flatMap((row) => stream.slice(row * width, (row + 1) * width)),
      );
    },
  );
  fc.assert(property, { seed: 2 });
});

test('masks that are drawn twice give the gradient of masks that are kept, in less memory', () => {
  const [w, mixing] = [variable([500]), randn([500, 500], 0.04)];
  const loss = (x) =>
    tf.sum([...Array(10)].reduce((h) => tf.dropout(tf.matMul(h, mixing), 0.1), tf.mul(x, w)));
  const x = randn([7, 500]);
  const [redrawn, kept] = [true, false].map((draws) => {
    jest.replaceProperty(device(), 'draws', draws);
    const programs = jest.spyOn(ChunkedFunction.prototype, 'program');
    const clip = clippedGrad(loss, { variables: [w], clipNorm: 3, key: key(1), chunkSize: 2 });
    const sum = flat(clip(x).grads);
    return { sum, bytes: programs.mock.results.at(-1).value.scratchBytes };
  });
  expect(redrawn.sum).toEqual(kept.sum);
  expect(redrawn.bytes).toBeLessThan(kept.bytes / 2);
});
