// A record's product is added up in float32, a run of positions at a time. gramNorm must cover that.
import { gramNorm } from '../../../lib/compiler/graph/arithmetic';
import { weightedProduct } from '../../../lib/compiler/graph/fused';
import { fill } from '../../../lib/compiler/graph/layout';
import { input } from '../../../lib/compiler/graph/node';
import { onActiveDevice } from './harness';

test.each([16, 64, 200, 1000])(
  'over %i positions that all round up, and then cancel',
  (positions) => {
    const terms = new Float32Array(positions).fill(1.001 * 2 ** -24);
    [terms[0], terms[positions - 1]] = [1, -1];
    const a = input({ shape: [1, positions, 1], dtype: 'float32' });
    const b = fill(1, a.shape);
    const [[sum], [bound]] = [weightedProduct(a, b, fill(1, [1])), gramNorm(a, b)].map((node) =>
      onActiveDevice([a], node, [terms]),
    );
    expect(sum).toBeGreaterThan(1.05 * (positions - 2) * terms[1]);
    expect(sum).toBeLessThanOrEqual(Math.sqrt(bound));
  },
);
