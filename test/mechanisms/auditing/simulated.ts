import { canaryScores, coinFlip, oneRun, type OneRunOptions } from '../../../lib/auditing';
import { fillGaussian, key } from '../../../lib/base/random';

/** An audit in which each canary's score is standard normal noise, plus μ if it is in. */
export function gaussianAudit(canaries: number, mu: number, seed: number, options?: OneRunOptions) {
  const flip = coinFlip({ datasetSize: canaries, canaries, key: key(seed) });
  const values = fillGaussian(key(`scores ${seed}`), new Float32Array(canaries));
  for (const index of flip.inIndices) values[index] += mu;
  return oneRun(canaryScores(values, flip.canaryIndices), flip, options);
}

export function auditOf(ins: number[], outs: number[], options?: OneRunOptions) {
  const indices = [...ins, ...outs].map((_, i) => i);
  const flip = { inIndices: indices.slice(0, ins.length), outIndices: indices.slice(ins.length) };
  return oneRun(canaryScores([...ins, ...outs], indices), flip, options);
}
