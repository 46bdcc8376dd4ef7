/** Finds NaN and infinity in weights, cheaply enough to be asked after every step. */
import type * as tf from '@tensorflow/tfjs';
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

/** Gives a search for the position of the first variable that holds NaN or infinity. */
export function nonFiniteSearch(variables: readonly tf.Variable[]): () => number | undefined {
  const values = variables.reduce((sum, { size }) => sum + size, 0);
  const onDevice = deviceInUse() !== 'CPU' || (values > FEW_VALUES && activeDeviceBackend());
  const screen = values > 0 && onDevice ? screenOf(variables) : undefined;
  return () => {
    // The screen's sum may also overflow, so the host has the last word.
    if (screen?.()) return undefined;
    for (let i = 0; i < variables.length; i++) if (!isFiniteOnHost(variables[i])) return i;
    return undefined;
  };
}
