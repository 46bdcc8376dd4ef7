import { dpsgd, type DpProcess } from '../../../lib/accounting';

/** One step of DP-SGD. */
export function step(
  sigma: number,
  sampleRate: number,
  truncation: { truncatedBatchSize?: number; datasetSize?: number } = {},
): DpProcess {
  return dpsgd.poisson(dpsgd.gaussian(sigma), { sampleRate, ...truncation });
}

/** A Gaussian in all but name, which the accountant must put on a grid: it has no closed form. */
export function griddedGaussian(sigma: number): DpProcess {
  return step(sigma, 1 - 2 ** -53);
}
