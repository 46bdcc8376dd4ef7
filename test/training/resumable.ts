// The run that the checkpoint tests interrupt. As a program, it runs the named mechanisms side by
// side, each with a checkpoint in the given folder, and prints a line at every step.
import { join } from 'node:path';
import type * as tf from '@tensorflow/tfjs';
import { adam } from '../../lib/mechanisms/optimizers';
import { type Run, train } from '../../lib/training';
import { type Changes, MECHANISMS, dropoutModel, points, settings, weightsOf } from './problem';

export async function resumable(
  mechanism: string,
  changes: Changes = {},
  model: tf.LayersModel = dropoutModel(),
): Promise<Run & { weights: number[] }> {
  const options = settings({
    optimizer: adam({ learningRate: 0.05 }),
    weightAverage: { decay: 0.9 },
    validation: { ...points(10, 2), public: true },
    ...changes,
    privacy: { ...MECHANISMS[mechanism], ...changes.privacy },
  });
  return { ...(await train(model, points(64), options)), weights: weightsOf(model) };
}

if (require.main === module) {
  const [folder, steps, ...mechanisms] = process.argv.slice(2);
  for (const mechanism of mechanisms) {
    void resumable(mechanism, {
      steps: Number(steps),
      checkpoint: { path: join(folder, mechanism), everySteps: 1 },
      onStep: ({ step }) => console.log(mechanism, step),
    });
  }
}
