/** Finds NaN and infinity in weights, cheaply enough to be asked after every step. */
import * as tf from '@tensorflow/tfjs';
import { add, reduce } from '../compiler/graph/arithmetic';
import { activeDeviceBackend, activeNativeBackend, deviceInUse } from './backends';
import { Formula } from './interpreter/formula';

/** Up to this many values, a loop takes less time than starting a program. */
const FEW_VALUES = 2 ** 11;

/** A float64 sum of finite float32 values cannot overflow. */
function isFiniteOnHost(tensor: tf.Tensor): boolean {
  const values = activeNativeBackend()?.words(tensor) ?? tensor.dataSync();
  let sum = 0;
  for (let i = 0; i < values.length; i++) sum += values[i];
  return Number.isFinite(sum);
}

/** Tells whether the float32 sum of all the values is finite, and leaves them where they are. */
function screenOf(variables: readonly tf.Variable[]): () => boolean {
  const formula = new Formula<{ total: number }>((builder) => {
    const sums = variables
      .filter(({ size }) => size > 0)
      .map((variable) =>
        reduce(
          'sum',
          builder.read(variable.size, () => variable),
        ),
      );
    builder.write(
      sums.reduce((total, sum) => add(total, sum)),
      () => ({ shape: [1] }),
      (found, total) => {
        [found.total] = total.dataSync();
        total.dispose();
      },
    );
  });
  return () => {
    const found = { total: 0 };
    formula.run(found);
    return Number.isFinite(found.total);
  };
}

/** On another library's backend, which may be a GPU's, one boolean comes back and no weight. */
function areFinite(variables: readonly tf.Variable[]): boolean {
  return tf.tidy(() => {
    const each = variables.map((variable) => tf.all(tf.isFinite(variable)));
    return each.reduce((a, b) => tf.logicalAnd(a, b)).dataSync()[0] === 1;
  });
}

/** Gives a search for the position of the first variable that holds NaN or infinity. */
export function nonFiniteSearch(variables: readonly tf.Variable[]): () => number | undefined {
  const values = variables.reduce((sum, { size }) => sum + size, 0);
  const worthAProgram = values > (deviceInUse() === 'CPU' ? FEW_VALUES : 0);
  const compiled = activeDeviceBackend() && worthAProgram ? screenOf(variables) : undefined;
  const screen = activeDeviceBackend() ? compiled : (): boolean => areFinite(variables);
  return () => {
    // The screen's sum may also overflow, so the host has the last word.
    if (screen?.()) return undefined;
    for (let i = 0; i < variables.length; i++) if (!isFiniteOnHost(variables[i])) return i;
    return undefined;
  };
}
