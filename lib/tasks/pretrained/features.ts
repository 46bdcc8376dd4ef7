// Where only the head is trained, the rest of the network sees each row once.
import { createHash } from 'node:crypto';
import type { DataSource } from '../../training';
import { withProgress } from '../../training/progress-bar';
import { type Pieces, forward, imagePieces, textPieces } from './forward';
import type { HeldClassifier } from './held';
import type { ImageSource, TextColumns } from './inputs';

type Labelled = { readonly y: Int32Array; readonly sampleWeight?: Float32Array };
export type ClassifierData = (Labelled & { readonly x: TextColumns }) | ImageSource;

interface Watched {
  readonly signal?: AbortSignal;
  /** Whether to show a bar. */
  readonly shown: boolean;
  readonly onProgress?: (fraction: number) => void;
}

/** Another processor rounds the features differently, so a checkpoint knows them by their rows. */
function fingerprintOf(data: ClassifierData, maxLength?: number): string {
  if ('get' in data) return data.fingerprint;
  const arrays = [
    data.x[0].offsets,
    ...data.x.map(({ values }) => values),
    data.y,
    data.sampleWeight,
  ];
  const hash = createHash('sha256').update(
    JSON.stringify([maxLength, arrays.map((each) => each?.length)]),
  );
  for (const array of arrays) if (array) hash.update(array);
  return hash.digest('hex');
}

/** The labels and weights are whole once the pieces have been read. */
function piecesOf(data: ClassifierData, maxLength?: number): [Pieces, Labelled] {
  if (!('get' in data)) return [textPieces(data.x, maxLength!), data];
  const labelled: { y: Int32Array; sampleWeight?: Float32Array } = {
    y: new Int32Array(data.length),
  };
  const pieces = imagePieces(data.length, async (rows) => {
    const { x, y, sampleWeight } = await data.get(rows);
    labelled.y.set(y, rows[0]);
    if (sampleWeight)
      (labelled.sampleWeight ??= new Float32Array(data.length)).set(sampleWeight, rows[0]);
    return x;
  });
  return [pieces, labelled];
}

/**
 * The rows as features. All are computed at the first `get`, which comes once a run's options have been
 * checked and priced, and before it is charged.
 */
export function featureSource(
  { network }: HeldClassifier,
  data: ClassifierData,
  maxLength: number | undefined,
  { signal, shown, onProgress }: Watched,
): DataSource {
  const { features: apply, featureWidth: width } = network;
  const length = 'get' in data ? data.length : data.y.length;
  const [pieces, labelled] = piecesOf(data, maxLength);
  let computed: Promise<Float32Array> | undefined;
  const compute = (): Promise<Float32Array> =>
    withProgress(shown, 'computing features | {eta_formatted} left', (tell) =>
      forward(pieces, { apply, rows: length, width, signal, onProgress: tell ?? onProgress }),
    );
  return {
    length,
    fingerprint: fingerprintOf(data, maxLength),
    async get(indices) {
      const all = await (computed ??= compute());
      const values = new Float32Array(indices.length * width);
      indices.forEach((row, at) =>
        values.set(all.subarray(row * width, (row + 1) * width), at * width),
      );
      const { y, sampleWeight } = labelled;
      return {
        x: { values, shape: [indices.length, width] },
        y: indices.map((row) => y[row]),
        ...(sampleWeight && {
          sampleWeight: Float32Array.from(indices, (row) => sampleWeight[row]),
        }),
      };
    },
  };
}
