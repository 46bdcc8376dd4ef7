import type { AnyDataset } from '../data/dataset';
import type { BatchClipping, Subject } from './batch';
import { FixedBatches } from './fixed';
import { RaggedBatches } from './ragged';

export { divide } from './batch';
export type { Batch, BatchClipping, SetUp } from './batch';

export function batchClipping(dataset: AnyDataset, subject: Subject): BatchClipping {
  return dataset.ragged ? new RaggedBatches(dataset, subject) : new FixedBatches(dataset, subject);
}
