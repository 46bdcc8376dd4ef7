import * as tf from '@tensorflow/tfjs';
import { pooled, stepOf } from './ragged-problem';

test('timers get a turn between the passes of a trace, and before the first step', async () => {
  const events = [];
  const model = pooled((h) => {
    events.push('trace');
    setTimeout(() => events.push('timer'));
    Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0, 3); // the timer is now due
    return h.mean(1);
  });
  const data = { x: tf.ones([4, 3], 'int32'), y: Int32Array.of(0, 1, 2, 0) };
  await stepOf(model, data, 4, { onStep: () => void events.push('step') });
  expect(events).toEqual(['trace', 'timer', 'trace', 'timer', 'step']);
});
