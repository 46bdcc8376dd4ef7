import * as tf from '@tensorflow/tfjs';
import { device } from '../../../../lib/compiler/devices/cpu';
import { ChunkedFunction } from '../../../../lib/tfjs/interpreter/chunked-function';
import { expectMatchesLoop, randn, variable } from '../../../mechanisms/clipping/reference';

test('a batch that is run as whole chunks and a remainder counts each example once', () => {
  jest.replaceProperty(device(), 'threads', 2);
  const runs = jest.spyOn(ChunkedFunction.prototype, 'run');
  const [w, frozen] = [variable([4, 1040]), tf.variable(randn([1040, 1024], 0.03), false)];
  const loss = (x) => tf.sin(tf.matMul(tf.matMul(x.squeeze([0]), w), frozen)).mean();
  // The plain backend would take many seconds over products of this size.
  expectMatchesLoop(loss, [w], [randn([11, 64, 4])], {}, 'native');
  expect(runs.mock.calls.map(([, , count]) => count)).toEqual([8, 3]);
});
