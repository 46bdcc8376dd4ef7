import { spawnSync } from 'node:child_process';
import { existsSync, mkdtempSync, readFileSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { buildSync } from 'esbuild';
import { onThisMachine } from './mpirun';

type Outcome = { ranks?: number; error?: string; step: number; busy: number };

const root = join(__dirname, '../../..');
const built = existsSync(join(root, 'build/Release/mpi.node'));
const hasMpi = built && spawnSync('mpirun', ['--version']).status === 0;

(hasMpi || process.env.CI === 'true' ? describe : describe.skip)('a stray rank', () => {
  const LAST = '[ $((OMPI_COMM_WORLD_RANK + 1)) = $OMPI_COMM_WORLD_SIZE ]';
  let folders: string, program: string;

  // One bundle starts faster than the sources. It finds the addons from inside the package.
  beforeAll(() => {
    folders = mkdtempSync(join(tmpdir(), 'hushgrad-stray-'));
    program = join(mkdtempSync(join(root, 'build/stray-')), 'job.js');
    const entryPoints = [join(root, 'test/mechanisms/mpi/stray-job.ts')];
    buildSync({
      entryPoints,
      outfile: program,
      bundle: true,
      platform: 'node',
      packages: 'external',
    });
  });
  afterAll(() => [folders, join(program, '..')].forEach((f) => rmSync(f, { recursive: true })));

  /** Each rank runs `script` in a shell, where $job is the program. */
  function launch(script: string, ranks = 2, variables = {}) {
    const folder = mkdtempSync(join(folders, 'job-'));
    const job = `${process.execPath} ${program} ${folder}`;
    const { status, stderr, error } = spawnSync(
      'mpirun',
      [...onThisMachine(ranks), 'sh', '-c', script],
      {
        env: { ...process.env, OMP_NUM_THREADS: '1', job, ...variables },
        encoding: 'utf8',
        timeout: 50_000,
      },
    );
    if (error) throw error;
    const of = (name: number | string): Outcome[] =>
      readFileSync(join(folder, String(name)), 'utf8')
        .trim()
        .split('\n')
        .map((line) => JSON.parse(line));
    return { status, stderr, of };
  }

  test('that exits before its first train gives the others a RankError, at every call', () => {
    const { status, of } = launch('exec $job exits', 3);
    const error = expect.stringMatching(/^RankError: .* rank 2 has exited/);
    for (const rank of [0, 1]) expect(of(rank)).toMatchObject([{ error }, { error }]);
    expect(status).toBe(0);
  });

  test('that exits before it has imported anything does too', () => {
    const { of } = launch(`${LAST} || $job train`);
    expect(of(0)[0].error).toMatch(/^RankError: .* rank 1 has exited/);
  });

  test('is not one that runs other programs first, but only one of them can train', () => {
    const script = `$job idle; ${LAST} && sleep 3; $job train; ${LAST} || $job train`;
    const { status, of } = launch(script, 2, { SLURM_PROCID: '0', SLURM_STEP_NUM_TASKS: '1' });
    const error = expect.stringMatching(/^ConfigurationError: .* already trained as rank 0/);
    expect(of(0)).toMatchObject([{ ranks: 2 }, { error }]);
    expect(of(1)).toMatchObject([{ ranks: 2 }]);
    expect(status).toBe(0);
  });

  test.each([
    ['on this machine', ''],
    ['as if on another machine', 'OMPI_COMM_WORLD_LOCAL_SIZE=1'],
  ])('that never comes is given up on: %s', (_, variable) => {
    const { status, of } = launch(`${LAST} && exec sleep 100; ${variable} $job train 300`);
    expect(of(0)[0].error).toMatch(/^RankError: Rank 0 gave up waiting for rank 1 after 300 ms/);
    expect(status).toBe(1);
  });

  test('whose get never answers in a step is named, slept for, and given up on', () => {
    const { status, stderr, of } = launch('$job hangsInSteps 5500', 3);
    for (const rank of [0, 1]) {
      expect(stderr).toMatch(new RegExp(`Rank ${rank} has waited \\d+ s for rank 2\\.`));
      const [{ error, step, busy }] = of(rank);
      expect(error).toMatch(/^RankError: .* waiting for rank 2 after 5500 ms/);
      expect(step).toBe(2);
      expect(busy).toBeLessThan(0.1);
    }
    expect(status).toBe(1);
  });

  test('whose get never answers in set-up is given up on, by a rank that alone has a limit', () => {
    const { status, of } = launch(`$job hangsInSetUp $(${LAST} || echo 1000)`);
    expect(of(0)).toMatchObject([{ step: 0, error: expect.stringMatching(/^RankError.*rank 1/) }]);
    expect(status).toBe(1);
  });

  test.each([
    ['drainsInSetUp', 0],
    ['drainsInSteps', 2],
  ])('whose event loop runs dry gives the others a RankError: %s', (scenario, step) => {
    const { status, stderr, of } = launch(`$job ${scenario}`);
    const error = 'RankError: Rank 1 has exited in the middle of train.';
    expect(of(0)).toMatchObject([{ step, error }]);
    expect(stderr).toMatch(/Rank 1 is exiting .* never settle/);
    expect(status).toBe(1);
  });

  test('is not played by a child, which trains alone only when told to', () => {
    const { status, of } = launch('npm exec --offline -c "$job children"');
    for (const rank of [0, 1]) expect(of(rank)).toMatchObject([{ ranks: 2 }]);
    const refused = /^ConfigurationError: .* started by rank 1 .* HUSHGRAD_INDEPENDENT=1/;
    expect(of('child').filter(({ error = '' }) => refused.test(error))).toHaveLength(2);
    expect(of('child').filter(({ ranks }) => ranks === 1)).toHaveLength(1);
    expect(status).toBe(0);
  });
});
