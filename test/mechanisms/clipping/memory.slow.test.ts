import { join } from 'node:path';
import { inFreshProcess } from '../../fresh-process';

/** Peak resident memory, in bytes, of a fresh process that trains `model` for a few steps. */
const peakBytes = (model, batchSize) =>
  Number(inFreshProcess(join(__dirname, 'memory-child.ts'), model, String(batchSize)));

test('the mlp trains at batch 4096 in under 1 GB', () => {
  expect(peakBytes('mlp', 4096)).toBeLessThan(1e9);
});

test('a table of 1,000,000 × 8 trains at batch 4096 in under 2 GB', () => {
  expect(peakBytes('embedding', 4096)).toBeLessThan(2e9);
});

test('memory is flat in the batch size, with dropout too', () => {
  expect(peakBytes('dropout', 16384) - peakBytes('dropout', 1024)).toBeLessThan(150e6);
});
