// Runs the manual's code, and the examples that promise an accuracy, against the built package.
import { execFileSync } from 'node:child_process';
import { mkdirSync, mkdtempSync, readdirSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';

const root = join(__dirname, '..');
const run = (args, cwd = root) =>
  execFileSync(process.execPath, args, { cwd, encoding: 'utf8', stdio: 'pipe' });

const pages = ['README.md', ...readdirSync(join(root, 'docs')).map((name) => `docs/${name}`)];
const blocks = pages
  .filter((page) => page.endsWith('.md'))
  .flatMap((page) =>
    [...readFileSync(join(root, page), 'utf8').matchAll(/^```js\n(.*?)^```$/gms)].map(
      ([, code], i) => [page, i + 1, code],
    ),
  );

test.each(blocks)('%s, block %i, runs', (_page, _number, code) => {
  // Inside the checkout, so that 'hushgrad' names this package.
  mkdirSync(join(root, 'out'), { recursive: true });
  const folder = mkdtempSync(join(root, 'out', 'docs-'));
  try {
    writeFileSync(join(folder, 'block.mjs'), code);
    expect(() => run(['block.mjs'], folder)).not.toThrow();
  } finally {
    rmSync(folder, { recursive: true });
  }
});

// The examples draw secret keys, so each floor is several standard deviations under the usual result.
test.each([
  ['fashion-mnist.ts', 83.5],
  ['fashion-mnist.ts --mechanism dp-ftrl', 83],
  ['fashion-mnist-scattering.ts', 89],
  ['logistic-regression.ts', 95],
  ['transformer.ts', 80],
  ['transformer.ts --mechanism dp-ftrl', 80],
])(
  'examples/%s reaches %p%% at ε = 3',
  (command, floor) => {
    const output = run(['--import', 'tsx', ...`examples/${command}`.split(' ')]);
    expect(Number(/Test accuracy: ([\d.]+)%/.exec(output)[1])).toBeGreaterThan(floor);
    expect(Number(/ε = ([\d.]+)/.exec(output)[1])).toBeLessThanOrEqual(3);
  },
  300_000,
);
