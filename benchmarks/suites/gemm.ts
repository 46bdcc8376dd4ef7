import * as tf from '@tensorflow/tfjs';
import '../../lib/tfjs/backends';
import { measure, type Suite, type Workload } from '../harness/suite';
import { pattern } from '../workloads/models';

const SIZE = 2048;

const gemm: Suite<Workload & { size: number; runs: number }> = {
  name: 'gemm',
  description: "A large float32 product. The fastest single run gives the machine's GEMM rate.",
  workloads: [{ name: `${SIZE}`, size: SIZE, runs: 8, flops: 2 * SIZE ** 3 }],
  contestants: [
    {
      name: 'hushgrad',
      run({ size, runs }) {
        const [a, b] = [1, 2].map((salt) => tf.tensor(pattern(size * size, salt), [size, size]));
        return measure(() => tf.matMul(a, b).dispose(), { warmups: 2, runs });
      },
    },
    { name: 'pytorch', script: 'gemm.py' },
  ],
};

export const suites: Suite[] = [gemm];
