import { execFileSync, spawnSync } from 'node:child_process';
import { existsSync, readFileSync, readdirSync, writeFileSync } from 'node:fs';
import { basename, dirname, join } from 'node:path';
import { onThisMachine } from '../../mechanisms/mpi/mpirun';
import { newPath } from '../../privacy/ledger/scratch';
import { encoder, reviews } from './whole';

const root = join(__dirname, '../../..');
const hasMpi =
  existsSync(join(root, 'build/Release/mpi.node')) &&
  spawnSync('mpirun', ['--version']).status === 0;

const launch = (ranks, ...args) =>
  execFileSync('mpirun', [...onThisMachine(ranks), process.execPath, ...args], {
    env: { ...process.env, OMP_NUM_THREADS: '1' },
    encoding: 'utf8',
    stdio: 'pipe',
    timeout: 60_000,
  });

(hasMpi || process.env.CI === 'true' ? describe : describe.skip)('under mpirun', () => {
  const model = encoder();

  test('two ranks tune the model that one does, and a refusal on one reaches both', () => {
    const [[alone], two] = [1, 2].map((ranks) => {
      const out = newPath();
      launch(ranks, '--require', 'tsx/cjs', join(__dirname, 'ranks-job.ts'), model, out);
      return Array.from({ length: ranks }, (_, rank) =>
        JSON.parse(readFileSync(`${out}.${rank}`, 'utf8')),
      );
    });
    expect(two.map(({ refused }) => refused.error)).toEqual([
      expect.stringMatching(/RankError/),
      expect.stringMatching(/has no rows/),
    ]);
    for (const { overlapping } of two) expect(overlapping.error).toMatch(/some of the same rows/);
    for (const name of ['replicated', 'shardedHead', 'shardedLora']) {
      expect(two[0][name].report).toMatchObject({ unit: 'user', distributed: { ranks: 2 } });
      expect(two[1][name].score).toBe(two[0][name].score);
      expect(two[0][name].score).toBeCloseTo(alone[name].score, 4);
    }
  });

  test('the command speaks once, writes one folder and leaves no checkpoint', () => {
    const [rows, out] = [`${newPath()}.jsonl`, `${newPath()}-tuned`];
    writeFileSync(
      rows,
      reviews(100)
        .map((row) => JSON.stringify(row))
        .join('\n'),
    );
    const flags = `--model ${model} --task classify --labels neg,pos --max-length 8 --epsilon 3 --delta 1e-5`;
    const printed = launch(
      2,
      join(root, 'dist/cli.js'),
      ...`finetune ${rows} ${flags} --out ${out} --json`.split(' '),
    );
    expect(JSON.parse(printed)).toMatchObject({
      datasetSizeFrom: 'noisy',
      distributed: { ranks: 2 },
    });
    expect(existsSync(join(out, 'adapter_model.safetensors'))).toBe(true);
    expect(
      readdirSync(dirname(out)).filter((name) => name.startsWith(`${basename(out)}.`)),
    ).toEqual([]);
  });
});
