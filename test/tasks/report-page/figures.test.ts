import fc from 'fast-check';
import { roundedUp } from '../../../lib/tasks/report-page/figures';

test('a displayed figure is never below the true one, and is close to it', () => {
  fc.assert(
    fc.property(fc.double({ min: 1e-12, max: 1e12, noNaN: true }), (value) => {
      const shown = Number(roundedUp(value));
      return shown >= value && shown <= value * 1.00011;
    }),
    { seed: 1, numRuns: 2000 },
  );
});
