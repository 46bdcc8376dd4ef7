// One training step, private or not.
import { mkdirSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import * as tf from '@tensorflow/tfjs';
import { clippedGrad } from '../../lib/mechanisms/clipping';
import { input } from '../../lib/compiler/graph/node';
import { gaussianNoise } from '../../lib/mechanisms/noise';
import { sgd } from '../../lib/mechanisms/optimizers';
import { ChunkedFunction } from '../../lib/tfjs/interpreter/chunked-function';
import { trace } from '../../lib/tfjs/tracing/trace';
import { measure, type Measurement } from '../harness/suite';
import { makeProblem, type StepWorkload } from './models';

const LEARNING_RATE = 0.001;

/** The fastest power of two for the ordinary step of the cnn, and level with it for the transformer. */
const ORDINARY_CHUNK = 32;

const time = (step: () => void, { runs }: StepWorkload): Promise<Measurement> =>
  measure(() => tf.tidy(step), { warmups: Math.round(runs / 4), runs });

/** Clip to 1, add noise with multiplier 1, update. It leaves its first clipped sum for the peers to match. */
export function privateStep(workload: StepWorkload): Promise<Measurement> {
  const { variables, batch, loss } = makeProblem(workload);
  const clip = clippedGrad(loss, { variables, clipNorm: 1, normalizeBy: workload.batchSize });
  const noise = gaussianNoise({ noiseMultiplier: 1 });
  const optimizer = sgd({ learningRate: LEARNING_RATE });

  const folder = join(__dirname, '..', '..', 'build', 'benchmarks');
  mkdirSync(folder, { recursive: true });
  tf.tidy(() => {
    const { grads } = clip(...batch);
    const sum = tf.concat(variables.map(({ name }) => tf.reshape(grads[name], [-1])));
    writeFileSync(join(folder, `${workload.name}.f32`), sum.dataSync());
  });
  return time(() => optimizer.applyGradients(noise.add(clip(...batch)).grads), workload);
}

/** What a TensorFlow.js program does by itself on the native backend, kernel by kernel. */
export function eagerStep(workload: StepWorkload): Promise<Measurement> {
  const { variables, batch, loss } = makeProblem(workload);
  const optimizer = sgd({ learningRate: LEARNING_RATE });
  return time(
    () => void optimizer.minimize(() => loss(batch[0], batch[1]), false, variables),
    workload,
  );
}

/** The ordinary gradient, traced and compiled as the private one is, so that the gap is the price of privacy. */
export function compiledStep(workload: StepWorkload): Promise<Measurement> {
  const { variables, batch, loss } = makeProblem(workload);
  const optimizer = sgd({ learningRate: LEARNING_RATE });
  const shared = new Map(variables.map((variable) => [variable.id, input(variable)]));
  const gradient = new ChunkedFunction(
    (size) => {
      const traced = trace(
        ([x, y]) => {
          const { grads } = tf.variableGrads(
            () => tf.mul(loss(x, y), size / workload.batchSize),
            variables,
          );
          return variables.map(({ name }) => grads[name]);
        },
        batch.map(({ shape, dtype }) => ({ shape: shape.with(0, size), dtype })),
      );
      for (const [node, { id }] of traced.captured) shared.set(id, node);
      return {
        shared: [...shared.values()],
        sliced: traced.arguments,
        stacked: [],
        summed: traced.outputs,
      };
    },
    'throw',
    ORDINARY_CHUNK,
  );
  return time(() => {
    const grads = gradient.run(variables, batch, workload.batchSize);
    optimizer.applyGradients(variables.map(({ name }, i) => ({ name, tensor: grads[i] })));
  }, workload);
}
