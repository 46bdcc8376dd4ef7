// One training step, private or not.
import { appendFileSync, writeFileSync } from 'node:fs';
import * as tf from '@tensorflow/tfjs';
import type { TrainOptions } from '../../lib';
import { type Clipper, clippedGrad } from '../../lib/mechanisms/clipping';
import { input } from '../../lib/compiler/graph/node';
import { sharedGaussianNoise } from '../../lib/mechanisms/noise/gaussian';
import { sgd, takeFusedStep } from '../../lib/mechanisms/optimizers';
import { activeNativeBackend } from '../../lib/tfjs/backends';
import { ChunkedFunction } from '../../lib/tfjs/interpreter/chunked-function';
import { trace } from '../../lib/tfjs/tracing/trace';
import { scratchFile } from '../harness/scratch';
import { measure, type Measurement } from '../harness/suite';
import { makeProblem, type Problem, type StepWorkload } from './models';

const LEARNING_RATE = 0.001;

/** The fastest power of two for the ordinary step of the cnn, and level with it for the transformer. */
const ORDINARY_CHUNK = 32;

type Timed = Pick<StepWorkload, 'name' | 'batchSize' | 'runs' | 'warmups'>;

const time = (step: () => void, { runs, warmups }: Timed): Promise<Measurement> =>
  measure(() => tf.tidy(step), { warmups: warmups ?? Math.round(runs / 4), runs });

/** The private step below, for train. */
export function trainOptions(batchSize: number, datasetSize: number): TrainOptions {
  return {
    datasetSize,
    loss: 'softmaxCrossEntropy',
    optimizer: sgd({ learningRate: LEARNING_RATE }),
    batchSize,
    privacy: { noiseMultiplier: 1, delta: 1e-5, clipNorm: 1 },
    progress: false,
  };
}

const clipperOf = ({ variables, loss }: Problem, { batchSize }: Timed): Clipper =>
  clippedGrad(loss, { variables, clipNorm: 1, normalizeBy: batchSize });

/** Clip to 1, add noise with multiplier 1, update: the calls that train makes. */
function stepOf(clip: Clipper, { batch }: Problem): () => void {
  const noise = sharedGaussianNoise({ noiseMultiplier: 1 });
  const optimizer = sgd({ learningRate: LEARNING_RATE });
  return () => takeFusedStep(optimizer, noise, clip(...batch));
}

/** Leaves the clipped sum for the peers to match. */
export function writeClippedSum(
  problem: Problem,
  workload: Timed,
  clip: Clipper = clipperOf(problem, workload),
): void {
  const file = scratchFile(`${workload.name}.f32`);
  writeFileSync(file, '');
  tf.tidy(() => {
    const { grads } = clip(...problem.batch);
    // From the backend's own memory, as a copy would count in the peak.
    for (const { name } of problem.variables) {
      const words = activeNativeBackend()!.words(grads[name]);
      appendFileSync(file, new Uint8Array(words.buffer, words.byteOffset, words.byteLength));
    }
  });
}

export function privateStep(problem: Problem, workload: Timed): Promise<Measurement> {
  const clip = clipperOf(problem, workload);
  writeClippedSum(problem, workload, clip);
  return time(stepOf(clip, problem), workload);
}

/** The first step alone, with its tracing and compiling. */
export function onePrivateStep(problem: Problem, workload: Timed): Promise<Measurement> {
  return time(stepOf(clipperOf(problem, workload), problem), { ...workload, runs: 1, warmups: 0 });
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
