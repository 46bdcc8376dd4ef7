/** Takes the rows of a piece through the model as a step would, and keeps what a step throws away. */
import * as tf from '@tensorflow/tfjs';
import { type Clipped, type Loss, clippedGrad } from '../../mechanisms/clipping';
import { piecewise } from '../../mechanisms/clipping/clipper';
import { traceLoss } from '../../mechanisms/clipping/traced-loss';
import { batchClipping } from '../batches';
import { Buckets } from '../data/buckets';
import { type RaggedDataset, consecutive } from '../data/dataset';
import { type Extent, specsAt, stack } from '../data/examples';
import { findPadding } from '../models/padding';
import { checkWeightColumn, clippedLoss } from '../losses/weighting';
import type { Resolved } from '../stages/resolve';
import type { Piece } from './piece';
import { Probe, type Probed } from './probe';

export type Statistics = NonNullable<Clipped['unsafeStatistics']>;

/** Is shown some examples, and which row of the piece each belongs to. */
type Look = (probed: Probed, rowOf: (example: number) => number) => void;

export interface Inspection {
  /** Of each row of the piece or, given their numbers of rows, of each user. */
  statistics(rowCounts?: Int32Array): Promise<Statistics>;
  /** Shows every view of every row that the model can run on. */
  probe(look: Look): void;
}

function fixedProbing(piece: Piece, probe: Probe, views?: number): Inspection['probe'] {
  if (!views) return (look) => look(probe.run(piece.columns), (row) => row);
  const rowOf = (example: number): number => Math.floor(example / views);
  return (look) =>
    tf.tidy(() => {
      const rows = consecutive(0, piece.rows * views).map(rowOf);
      const columns = piece.columns.map((column, i) =>
        i < piece.dataset.inputs
          ? column.reshape([-1, ...column.shape.slice(2)])
          : tf.gather(column, rows),
      );
      look(probe.run(columns), rowOf);
    });
}

async function raggedProbing(
  { model, signal }: Resolved['spec'],
  piece: Piece,
  probe: Probe,
  loss: Loss,
): Promise<Inspection['probe']> {
  const dataset = piece.dataset as RaggedDataset;
  const traceAt = (extent: Extent): ReturnType<typeof traceLoss> =>
    traceLoss(loss, model.variables, specsAt(dataset, extent));
  const padding = await findPadding(dataset, traceAt, model.variables, signal);
  const sorter = new Buckets(dataset, padding, traceAt);
  return (look) => {
    for (const { examples, extent, places } of sorter.sort(piece.examples).buckets) {
      const rowOf = (example: number): number => Math.floor(places[example] / dataset.views);
      tf.tidy(() => look(probe.run(stack(dataset, examples, extent)), rowOf));
    }
  };
}

export async function inspectionOf({ spec, speed }: Resolved, piece: Piece): Promise<Inspection> {
  const { model, objective, step, signal } = spec;
  const [{ variables }, { dataset }, { views }] = [model, piece, step];
  checkWeightColumn(step, dataset);
  const loss = clippedLoss(objective, step, dataset);
  // The norms are those from before clipping, so any bound serves.
  const clipper = clippedGrad(loss, {
    ...{ variables, clipNorm: 1, key: spec.givenKey, chunkSize: speed.chunkSize },
    ...{ views: views !== undefined, unsafeStatistics: true },
  });
  spec.cleanup.always(() => clipper.dispose());
  const batches = batchClipping(dataset, { clipper, loss, variables, views });
  await batches.prepare({ signal, decide: async (work) => work() });
  piecewise(clipper).traces.checkPinnedLearn();
  objective.checkLosses();
  const probe = new Probe(objective, step, dataset);
  return {
    async statistics(rowCounts) {
      let found!: Statistics;
      const batch = { indices: consecutive(0, piece.rows), rowCounts };
      await batches.clip(batch, ({ unsafeStatistics }) => void (found = unsafeStatistics!));
      return found;
    },
    probe: dataset.ragged
      ? await raggedProbing(spec, piece, probe, loss)
      : fixedProbing(piece, probe, views),
  };
}
