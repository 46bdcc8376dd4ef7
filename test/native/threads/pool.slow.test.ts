import { execFileSync } from 'node:child_process';
import { mkdtempSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import path from 'node:path';

const native = path.join(__dirname, '../../../native');
const folder = mkdtempSync(path.join(tmpdir(), 'hushgrad-pool-'));
afterAll(() => rmSync(folder, { recursive: true }));

beforeAll(() => {
  const sources = [path.join(__dirname, 'probe.cc'), path.join(native, 'threads/pool.cc')];
  for (const [build, flags] of Object.entries({ plain: [], sanitized: ['-fsanitize=thread'] })) {
    const options = ['-std=gnu++20', '-O1', '-pthread', '-I', native, ...flags];
    const program = path.join(folder, build);
    execFileSync(process.env.CXX ?? 'g++', [...options, ...sources, '-o', program]);
  }
});

/** Throws if the probe meets a data race, crashes or hangs. */
function probe(launcher: string, build: string, ...args: unknown[]) {
  const command = [`${launcher} "$@"`, 'sh', path.join(folder, build), ...args.map(String)];
  const env = { ...process.env, TSAN_OPTIONS: 'atexit_sleep_ms=0 halt_on_error=1' };
  return execFileSync('sh', ['-c', ...command], { encoding: 'utf8', env, timeout: 60_000 });
}

// With 130 threads, the shares of a loop fill more than two words.
describe.each([
  [1, 1],
  [3, 1],
  [16, 1],
  [16, 0],
  [130, 0],
])('%i threads, with spin %i', (threads, spin) => {
  test.each(['nesting', 'callers', 'ranges', 'rounding', 'exceptions', 'exit'])('%s', (check) => {
    const build = threads > 64 ? 'plain' : 'sanitized';
    expect(probe('exec', build, check, threads, spin)).toBe('ok\n');
  });
});

test('a thread has a large stack, whatever the default', () => {
  // glibc takes its default from the limit at start-up.
  expect(probe('ulimit -S -s 128; exec', 'plain', 'stacks', 4, 0)).toBe('ok\n');
});

test('the caller does the work of threads that the system refuses', () => {
  expect(probe('exec', 'plain', 'refused', 8, 1)).toBe('ok\n');
});
