import { execFile } from 'node:child_process';
import { join } from 'node:path';
import { promisify } from 'node:util';

jest.setTimeout(180_000);

test.each(['poisson', 'bandMf'])('%s keeps memory flat over 10,000 steps', async (mechanism) => {
  const program = join(__dirname, 'long-run.ts');
  const flags = ['--expose-gc', '--import', 'tsx'];
  const { stdout } = await promisify(execFile)(process.execPath, [...flags, program, mechanism]);
  const samples: { tensors: number; heapUsed: number; rss: number }[] = JSON.parse(stdout);
  const [warm, last] = [samples[2], samples[9]];
  expect(new Set(samples.map(({ tensors }) => tensors)).size).toBe(1);
  // Over these 7,000 steps, 150 bytes a step on the heap would fail, as would 3 kB a step off it.
  expect(last.heapUsed - warm.heapUsed).toBeLessThan(2 ** 20);
  expect(last.rss - warm.rss).toBeLessThan(20 * 2 ** 20);
});
