import { execFileSync } from 'node:child_process';
import { once } from 'node:events';
import { join } from 'node:path';
import { Worker } from 'node:worker_threads';
import {
  AccountingError,
  calibrate,
  calibrateAsync,
  compose,
  ConfigurationError,
  type DpProcess,
  epsilonBudget,
} from '../../../lib/accounting';
import { composition } from '../../../lib/privacy/accounting/addon';
import { step } from './steps';

const entry = JSON.stringify(join(__dirname, '../../../lib/accounting'));

test('async answers equal blocking ones', async () => {
  const process = step(1.3, 0.02).repeat(200);
  // The seed is part of the cache key, so the blocking queries compute afresh.
  const seed = { seed: 1 };
  const answers = await Promise.all([
    process.epsilonAtAsync(1e-12),
    process.deltaAtAsync(1),
    process.advantageAsync(),
    process.betaAtAsync(0.1),
    process.riskAtAsync(0.2),
    process.pldAsync().then(({ add }) => add.masses.length),
  ]);
  expect(answers).toEqual([
    process.epsilonAt(1e-12, seed),
    process.deltaAt(1, seed),
    process.advantage(seed),
    process.betaAt(0.1, seed),
    process.riskAt(0.2, seed),
    process.pld(seed).add.masses.length,
  ]);
  const run = (sigma: number): DpProcess => step(sigma, 0.02).repeat(200);
  const search = [epsilonBudget(2, 1e-5), run, { min: 0.5, max: 5 }] as const;
  expect(await calibrateAsync(...search)).toEqual(calibrate(...search, seed));
});

test('the event loop turns during an async query', async () => {
  let turned = false;
  setImmediate(() => (turned = true));
  await step(0.6, 0.1).repeat(500).epsilonAtAsync(1e-5);
  expect(turned).toBe(true);
});

test('errors reject', async () => {
  const process = step(1, 0.1);
  await expect(process.epsilonAtAsync(2)).rejects.toThrow(ConfigurationError);
  await expect(process.epsilonAtAsync(0.1, { signal: 1 as never })).rejects.toThrow(/AbortSignal/);
  await expect(process.repeat(1e13).epsilonAtAsync(1e-5)).rejects.toThrow(AccountingError);
  expect(() => process.epsilonAt(0.1, { signal: undefined } as never)).toThrow(/no option/);
});

test('an abort rejects with its reason, before or during the work', async () => {
  const reason = new Error('enough');
  const run = (sigma: number): DpProcess =>
    compose(...Array.from({ length: 500 }, (_, i) => step(sigma + i / 1000, 0.01)));
  await expect(run(1).advantageAsync({ signal: AbortSignal.abort(reason) })).rejects.toBe(reason);

  const controller = new AbortController();
  const { signal } = controller;
  const pending = [
    run(1).epsilonAtAsync(1e-5, { signal }),
    calibrateAsync(epsilonBudget(1, 1e-5), run, { min: 0.5, max: 5 }, { signal }),
  ];
  controller.abort(reason);
  await Promise.all(pending.map((promise) => expect(promise).rejects.toBe(reason)));
});

test('an abort stops the native work itself', async () => {
  const controller = new AbortController();
  const uses = Array.from({ length: 2000 }, (_, i) => ({
    mechanism: { type: 'binomialMixture', sigma: 1 + i / 1000, rate: 0.01, trials: 1 } as const,
    count: 1,
  }));
  const grid = { mode: 'fixed', step: 1e-4, logTail: -50, tailMass: 1e-15, maxSize: 1e7 } as const;
  const pending = composition(uses, grid).async(controller);
  controller.abort();
  await expect(pending).rejects.toThrow(/cancelled/);
});

test('worker threads plan transforms at the same time, and agree', async () => {
  const counts = Array.from({ length: 40 }, (_, i) => 2 + i * i);
  const source = `
    const { dpsgd } = require(${entry});
    const step = dpsgd.poisson(dpsgd.gaussian(1), { sampleRate: 0.05 });
    const { parentPort, workerData } = require('node:worker_threads');
    parentPort.postMessage(workerData.map((k) => step.repeat(k).epsilonAt(1e-5, { discretization: 1e-3 })));`;
  const options = { eval: true, execArgv: ['--require', 'tsx/cjs'], workerData: counts };
  const answers = await Promise.all(
    [0, 1, 2].map(() => once(new Worker(source, options), 'message')),
  );
  const expected = counts.map((k) =>
    step(1, 0.05).repeat(k).epsilonAt(1e-5, { discretization: 1e-3 }),
  );
  for (const [answer] of answers) expect(answer).toEqual(expected);
});

test.each(['epsilonAt', 'epsilonAtAsync'])(
  'terminating a worker during %s spares the process',
  (query) => {
    const busy = `
    const { dpsgd } = require(${entry});
    const step = dpsgd.poisson(dpsgd.gaussian(0.6), { sampleRate: 0.1 });
    step.advantage();
    require('node:worker_threads').parentPort.postMessage('ready');
    (async () => { for (let k = 100; ; k++) await step.repeat(k).${query}(1e-5); })();`;
    const source = `
    const worker = new (require('node:worker_threads').Worker)(${JSON.stringify(busy)}, { eval: true });
    worker.once('message', () => setTimeout(() => worker.terminate().then(() => console.log('alive')), 20));`;
    const output = execFileSync(process.execPath, ['--require', 'tsx/cjs', '-e', source], {
      encoding: 'utf8',
    });
    expect(output).toBe('alive\n');
  },
);

test('the entry point loads no TensorFlow.js', () => {
  const source = `require(${entry}).laplace(1).advantage(); console.log(Object.keys(require.cache).join())`;
  const loaded = execFileSync(process.execPath, ['--require', 'tsx/cjs', '-e', source], {
    encoding: 'utf8',
  });
  expect(loaded).toContain('accounting.node');
  expect(loaded).not.toContain('@tensorflow');
});
