import { createRequire } from 'node:module';
import { dpsgd } from '../privacy/accounting';
import { device } from '../compiler/devices/cpu';
import { openGpu } from '../compiler/devices/cuda';
import { addonPath, lazyAddon } from '../base/addon';

export interface Finding {
  readonly name: string;
  readonly required: boolean;
  readonly ok: boolean;
  readonly detail: string;
}

type Probe = [name: string, required: boolean, run: () => string | Promise<string>];

const load = createRequire(__filename);

function addon(name: string): string {
  lazyAddon(name)();
  return addonPath(name);
}

function orAdvise<T>(advice: string, attempt: () => T): T {
  try {
    return attempt();
  } catch (cause) {
    throw new Error(`${advice} (${(cause as Error).message.split('\n')[0]})`, { cause });
  }
}

/** A backend can load and still fail at its first kernel, so each one has to multiply. */
async function multiplyOn(backend?: string): Promise<string> {
  const tf: typeof import('@tensorflow/tfjs') = orAdvise('npm install @tensorflow/tfjs', () =>
    load('@tensorflow/tfjs'),
  );
  const { deviceInUse } = await import('../tfjs/backends/index.js');
  if (backend && !(await tf.setBackend(backend))) throw new Error(`${backend} did not start.`);
  const [product] = tf.matMul([[1, 2]], [[3], [4]]).dataSync();
  if (product !== 11) throw new Error(`A test product gave ${product}, not 11.`);
  return `${tf.getBackend()} on ${deviceInUse()}, TensorFlow.js ${tf.version_core}`;
}

const PROBES: Probe[] = [
  ['node', true, () => `${process.version} on ${process.platform}-${process.arch}`],
  [
    'accounting addon',
    true,
    () => {
      dpsgd.poisson(dpsgd.gaussian(2), { sampleRate: 0.1 }).repeat(2).epsilonAt(1e-5);
      return addon('accounting');
    },
  ],
  ['dpftrl addon', true, () => addon('dpftrl')],
  ['random addon', true, () => addon('random')],
  ['lock addon', true, () => addon('lock')],
  [
    'cpu addon',
    true,
    () => {
      const { instructionSets, threads } = device();
      return `${process.env.HUSHGRAD_CPU ?? instructionSets[0]}, ${threads} thread(s)`;
    },
  ],
  ['backend in use', true, () => multiplyOn()],
  ['cuda backend', false, async () => `${openGpu()}: ${await multiplyOn('cuda')}`],
  [
    'tensorflow backend',
    false,
    () => {
      orAdvise('It needs @tensorflow/tfjs-node-gpu', () => load('@tensorflow/tfjs-node-gpu'));
      return multiplyOn('tensorflow');
    },
  ],
  [
    'mpi addon',
    false,
    () => orAdvise('It needs Open MPI, and then "npm rebuild hushgrad"', () => addon('mpi')),
  ],
  [
    'ledger',
    false,
    async () => {
      (await import('../privacy/ledger/index.js')).openLedger(':memory:').close();
      return 'better-sqlite3';
    },
  ],
];

export async function diagnose(): Promise<Finding[]> {
  const findings: Finding[] = [];
  for (const [name, required, run] of PROBES) {
    try {
      findings.push({ name, required, ok: true, detail: await run() });
    } catch (error) {
      findings.push({ name, required, ok: false, detail: (error as Error).message });
    }
  }
  return findings;
}
