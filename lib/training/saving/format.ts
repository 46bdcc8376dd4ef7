import type { ReportOrigin } from './provenance';

export const MODEL_FILE = 'model.json';
export const WEIGHTS_FILE = 'weights.bin';

/** What model.json holds under `hushgrad`, besides the seal's version and digests. */
export interface Details {
  /** The path to each. TensorFlow.js does not store the flag of a model, a wrapper or a weight. */
  readonly frozenLayers: string[][];
  readonly frozenWeights: string[];
  /** Present with a report. */
  readonly reportOrigin?: ReportOrigin;
}
