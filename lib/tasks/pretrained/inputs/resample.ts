// Resizing with Pillow's arithmetic, which the models were trained on: one axis at a time, with
// weights in fixed point and each pass rounded to bytes. libvips enlarges in another way.

/** Red, green and blue bytes, row by row. */
export interface Picture {
  readonly pixels: Uint8Array | Uint8ClampedArray;
  readonly width: number;
  readonly height: number;
}

/** One axis is resized to `size`, of which `count` pixels from `start` are kept. Outside is black. */
export interface Span {
  readonly size: number;
  readonly start: number;
  readonly count: number;
}

const BITS = 22;
const sinc = (x: number): number => (x === 0 ? 1 : Math.sin(Math.PI * x) / (Math.PI * x));

function cubic(signed: number): number {
  const x = Math.abs(signed);
  if (x < 1) return (1.5 * x - 2.5) * x * x + 1;
  return x < 2 ? -0.5 * (((x - 5) * x + 8) * x - 4) : 0;
}

/** By Pillow's number for each. Its 0 is the nearest pixel, which needs no kernel. */
const KERNELS: Partial<Record<number, [reach: number, weight: (x: number) => number]>> = {
  1: [3, (x) => (Math.abs(x) < 3 ? sinc(x) * sinc(x / 3) : 0)],
  2: [1, (x) => Math.max(0, 1 - Math.abs(x))],
  3: [2, cubic],
  4: [0.5, (x) => (x > -0.5 && x <= 0.5 ? 1 : 0)],
  5: [1, (x) => (Math.abs(x) < 1 ? sinc(x) * (0.54 + 0.46 * Math.cos(Math.PI * x)) : 0)],
};

/** The weights of the source's pixels from `first` on, in one pixel of the result. */
interface Taps {
  readonly first: number;
  readonly weights: Int32Array;
}

function tapsOf(source: number, { size, start, count }: Span, filter: number): Taps[] {
  const scale = source / size;
  const stretch = Math.max(1, scale);
  // Pillow finds the nearest pixel by adding up steps, whose rounding decides ties.
  let nearest = scale / 2;
  if (filter === 0) for (let at = 0; at < start; at++) nearest += scale;
  return Array.from({ length: count }, (_, i) => {
    const at = start + i;
    if (at < 0 || at >= size) return { first: 0, weights: new Int32Array(0) };
    const kernel = KERNELS[filter];
    if (!kernel) {
      const first = Math.min(source - 1, Math.floor(nearest));
      nearest += scale;
      return { first, weights: Int32Array.of(2 ** BITS) };
    }
    const [reach, weight] = kernel;
    const centre = (at + 0.5) * scale;
    const first = Math.max(0, Math.trunc(centre - reach * stretch + 0.5));
    const end = Math.min(source, Math.trunc(centre + reach * stretch + 0.5));
    const raw = new Float64Array(end - first).map((_, k) =>
      weight((first + k - centre + 0.5) * (1 / stretch)),
    );
    const total = raw.reduce((sum, value) => sum + value);
    const fixed = raw.map((value) => (value / total) * 2 ** BITS + Math.sign(value) / 2);
    return { first, weights: new Int32Array(fixed) };
  });
}

/** Resamples along one axis, and keeps the lines of the other from `from` up to `to`. */
function pass(
  { pixels, width }: Picture,
  across: boolean,
  taps: Taps[],
  from: number,
  to: number,
): Picture {
  const lines = to - from;
  const size = across
    ? { width: taps.length, height: lines }
    : { width: lines, height: taps.length };
  const [step, lineStep] = across ? [3, 3 * width] : [3 * width, 3];
  const result = new Uint8ClampedArray(3 * lines * taps.length);
  for (let y = 0, out = 0; y < size.height; y++) {
    for (let x = 0; x < size.width; x++) {
      const { first, weights } = taps[across ? x : y];
      let red = 1 << (BITS - 1);
      let green = red;
      let blue = red;
      let at = (from + (across ? y : x)) * lineStep + first * step;
      for (let k = 0; k < weights.length; k++, at += step) {
        red += pixels[at] * weights[k];
        green += pixels[at + 1] * weights[k];
        blue += pixels[at + 2] * weights[k];
      }
      result[out++] = red >> BITS;
      result[out++] = green >> BITS;
      result[out++] = blue >> BITS;
    }
  }
  return { pixels: result, ...size };
}

/** Only the pixels that are kept are computed, so a long thin image costs no more than its size. */
export function resample(picture: Picture, across: Span, down: Span, filter: number): Picture {
  const both = [tapsOf(picture.width, across, filter), tapsOf(picture.height, down, filter)];
  // The order shows in the rounding. Pillow 13 goes down first where that drops far more pixels.
  const acrossFirst = picture.height - down.size <= Math.max(0, 2 * (picture.width - across.size));
  const [early, late] = acrossFirst ? both : both.reverse();
  const used = late.filter(({ weights }) => weights.length > 0);
  const from = Math.min(...used.map(({ first }) => first));
  const to = Math.max(...used.map(({ first, weights }) => first + weights.length));
  const shifted = late.map(({ first, weights }) => ({ first: first - from, weights }));
  return pass(pass(picture, acrossFirst, early, from, to), !acrossFirst, shifted, 0, early.length);
}
