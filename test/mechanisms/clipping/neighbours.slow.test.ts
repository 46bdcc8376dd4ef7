import { spawnSync } from 'node:child_process';
import { existsSync } from 'node:fs';
import { join } from 'node:path';
import { CASES } from './neighbours/cases';
import { checkNeighbours } from './neighbours/check';
import { onBackend } from './reference';
import { onThisMachine } from '../mpi/mpirun';

beforeAll(() => jest.spyOn(process, 'emitWarning').mockImplementation());

describe.each(['native', 'cpu'])('one more record, on the %s backend', (backend) => {
  test.each(Object.entries(CASES).map((entry, i) => [...entry, 100 + i]))(
    '%s',
    (_, entry, seed) => {
      const compiled = backend === 'native' && !entry.takes.includes('not compiled');
      const effort = compiled
        ? { settings: 8, neighbours: 8, alone: 60, grid: false }
        : { settings: 2, neighbours: 3, alone: 8, grid: !entry.rows };
      const crowd = entry.crowd && (compiled ? 32 : 4) * entry.crowd;
      onBackend(backend, () =>
        checkNeighbours(
          { ...entry, crowd },
          { ...effort, ...(crowd && { settings: compiled ? 2 : 1 }), seed, bits: true },
        ),
      );
    },
  );
});

const built = existsSync(join(__dirname, '../../../build/Release/mpi.node'));
const hasMpi = built && spawnSync('mpirun', ['--version']).status === 0;

(hasMpi || process.env.CI === 'true' ? test : test.skip)('one more record, under mpirun', () => {
  const job = [
    process.execPath,
    '--require',
    'tsx/cjs',
    join(__dirname, './neighbours/ranks-job.ts'),
  ];
  const { status, stdout, stderr } = spawnSync('mpirun', [...onThisMachine(3), ...job], {
    env: { ...process.env, OMP_NUM_THREADS: '1' },
    encoding: 'utf8',
    timeout: 120_000,
  });
  expect(status === 0 ? '' : stderr || status).toBe('');
  const names = Object.keys(CASES).filter((name) => CASES[name].route === 'ranks');
  const expected = names.flatMap((name) => Array(3).fill(`${name}, of 3`));
  expect(stdout.trim().split('\n').sort()).toEqual(expected.sort());
});
