import { sameShape, sizeOf } from '../graph/node';
import type { Shape } from '../graph/node';

/** In the order of the addon's enumeration, which says what each means. */
export const ROLES = ['shared', 'input', 'output', 'sum', 'scratch', 'packed'] as const;

/** A buffer of 32-bit words that commands read and write. */
export interface Slot {
  role: (typeof ROLES)[number];
  size: number;
}

/** Elements of a slot, in row-major order of `shape`. */
export interface View {
  readonly slot: Slot;
  readonly offset: number;
  readonly shape: Shape;
  readonly strides: Shape;
}

export function denseView(slot: Slot, shape: Shape, offset: number = 0): View {
  return { slot, offset, shape, strides: shape.map((_, axis) => sizeOf(shape.slice(axis + 1))) };
}

/** The same elements in the same order, along as few axes as can describe them. */
export function collapse(view: View): View {
  const shape: number[] = [];
  const strides: number[] = [];
  view.shape.forEach((length, axis) => {
    if (length === 1) return;
    const stride = view.strides[axis];
    if (strides.at(-1) === length * stride) {
      shape[shape.length - 1] *= length;
      strides[strides.length - 1] = stride;
    } else {
      shape.push(length);
      strides.push(stride);
    }
  });
  return shape.length > 0 ? { ...view, shape, strides } : { ...view, shape: [1], strides: [1] };
}

/** The same elements along the axes of `shape`, if strides can express that. */
export function reshapeView(view: View, shape: Shape): View | undefined {
  if (sameShape(view.shape, shape)) return view;
  const runs = collapse(view);
  const strides: number[] = [];
  let [run, rest] = [0, runs.shape[0]];
  for (const length of shape) {
    if (rest === 1 && length > 1) rest = runs.shape[++run];
    if (rest % length !== 0) return undefined;
    rest /= length;
    strides.push(rest * runs.strides[run]);
  }
  return { ...view, shape, strides };
}

/** Whether a view is its whole slot, in order. */
export function isWhole(view: View): boolean {
  const { shape, strides, offset, slot } = collapse(view);
  return offset === 0 && shape.length === 1 && strides[0] === 1 && shape[0] === slot.size;
}
