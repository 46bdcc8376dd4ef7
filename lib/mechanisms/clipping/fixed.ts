import { checkNumber } from '../../base/errors';
import { add, div, map } from '../../compiler/graph/arithmetic';
import { makeClipper } from './clipper';
import type { Clipper } from './clipper';
import type { ScaleRule } from './graph';
import { checkClipOptions } from './options';
import type { ClipOptions } from './options';
import type { Loss } from './traced-loss';

export const shrinkToBound: ScaleRule = (norms, bound) => map('minimum', div(bound, norms), 1);

/** Sums the gradients of `loss` over a batch, each first shrunk to a norm of at most `clipNorm`. */
export function clippedGrad(loss: Loss, options: ClipOptions): Clipper {
  return makeClipper(loss, checkClipOptions('clippedGrad', options), shrinkToBound);
}

export interface AutoClipOptions extends ClipOptions {
  /** Keeps gradients near zero from being blown up to the bound. By default 0.01. */
  gamma?: number;
}

/** AUTO-S (Bu et al. 2023): every gradient g becomes clipNorm × g / (‖g‖ + gamma). */
export function autoClippedGrad(loss: Loss, options: AutoClipOptions): Clipper {
  const settings = checkClipOptions('autoClippedGrad', options, ['gamma']);
  const gamma = checkNumber('gamma', options.gamma ?? 0.01, { min: 1e-9, max: 1e9 });
  return makeClipper(loss, settings, (norms, bound) => div(bound, add(norms, gamma)));
}
