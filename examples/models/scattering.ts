// The scattering transform of Bruna and Mallat (2013), with two scales and eight angles: fixed
// wavelet features that are computed from each image alone, and so cost no privacy.
import * as tf from '@tensorflow/tfjs';

const ANGLES = 8;
export const SCATTERING_SHAPE = [7, 7, 1 + 2 * ANGLES + ANGLES ** 2];

/** Morlet wavelets as a filter [side, side, 1, 2 × angles]: the real parts, then the imaginary ones. */
function wavelets(scale: number, radius: number): tf.Tensor4D {
  const [sigma, frequency, slant] = [0.8 * scale, (0.75 * Math.PI) / scale, 4 / ANGLES];
  const offsets = tf.range(-radius, radius + 1);
  const [row, column] = [offsets.reshape([-1, 1, 1, 1]), offsets.reshape([1, -1, 1, 1])];
  const angles = tf.range(0, ANGLES).mul(Math.PI / ANGLES);
  const along = row.mul(angles.cos()).add(column.mul(angles.sin()));
  const across = column.mul(angles.cos()).sub(row.mul(angles.sin())).mul(slant);
  const bell = along
    .square()
    .add(across.square())
    .div(-2 * sigma ** 2)
    .exp();
  const envelope = bell.div(bell.sum([0, 1], true));
  const [real, imaginary] = [tf.cos, tf.sin].map((wave) =>
    envelope.mul(wave(along.mul(frequency))),
  );
  // Without its mean, a wavelet ignores flat regions.
  return tf.concat([real.sub(envelope.mul(real.sum([0, 1], true))), imaginary], 3) as tf.Tensor4D;
}

/** An index past either end of an axis, mirrored back into it. */
const mirror = (index: number, length: number): number =>
  length - 1 - Math.abs(length - 1 - Math.abs(index));

/** |x ∗ ψ| for every channel and angle, at every `scale`-th pixel. */
function modulus(x: tf.Tensor, scale: number): tf.Tensor {
  const [count, side, , channels] = x.shape as number[];
  const radius = 3 * scale + 1;
  const padding = Int32Array.from({ length: side + 2 * radius }, (_, i) =>
    mirror(i - radius, side),
  );
  const planes = x
    .transpose([0, 3, 1, 2])
    .reshape([-1, side, side])
    .gather(padding, 1)
    .gather(padding, 2);
  const [real, imaginary] = tf.split(
    tf.conv2d(planes.expandDims<tf.Tensor4D>(3), wavelets(scale, radius), scale, 'valid'),
    2,
    3,
  );
  const size = side / scale;
  const moduli = real.square().add(imaginary.square()).sqrt();
  return moduli
    .reshape([count, channels, size, size, ANGLES])
    .transpose([0, 2, 3, 1, 4])
    .reshape([count, size, size, -1]);
}

/** Gaussian averages on a grid of 7 × 7. */
function average(x: tf.Tensor): tf.Tensor {
  const [count, side] = x.shape as number[];
  const stride = side / 7;
  const weights = tf.buffer([7, side]);
  for (let cell = 0; cell < 7; cell++) {
    for (let offset = -2 * stride; offset <= 2 * stride; offset++) {
      const pixel = mirror(cell * stride + stride / 2 + offset, side);
      weights.set(
        weights.get(cell, pixel) + Math.exp(-((offset / (0.4 * stride)) ** 2) / 2),
        cell,
        pixel,
      );
    }
  }
  const blur = weights.toTensor().div(weights.toTensor().sum(1, true)).expandDims(0);
  const rows = tf.matMul(blur, x.reshape([count, side, -1]));
  return tf.matMul(blur, rows.reshape([count * 7, side, -1])).reshape([count, 7, 7, -1]);
}

/** [count, 28, 28, 1] → [count, 7, 7, 81]. */
export function scattering(images: tf.Tensor): tf.Tensor {
  return tf.tidy(() => {
    const fine = modulus(images, 1);
    return tf.concat([images, fine, modulus(images, 2), modulus(fine, 2)].map(average), 3);
  });
}
