import { CASES } from './neighbours/cases';
import { checkNeighbours, quickly } from './neighbours/check';
import { onBackend } from './reference';

beforeAll(() => jest.spyOn(process, 'emitWarning').mockImplementation());

// The plain backend, which is slow, is left to neighbours.slow.test.ts.
describe.each(['native'])('one more record, on the %s backend', (backend) => {
  const bits = backend !== 'tensorflow';
  test.each(Object.entries(CASES).map((entry, seed) => [...entry, seed]))('%s', (_, entry, seed) =>
    onBackend(backend, () => checkNeighbours(entry, { ...quickly(entry, seed), bits })),
  );
});
