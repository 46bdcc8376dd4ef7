import * as tf from '@tensorflow/tfjs';
import fc from 'fast-check';
import { ConfigurationError, mpiWorld, sgd, train } from '../../../lib';
import { readLaunch } from '../../../lib/mechanisms/mpi/launcher';
import { Patience } from '../../../lib/mechanisms/mpi/patience';
import { type Addon, connect } from '../../../lib/mechanisms/mpi/transport';

/** Variables as a shell takes them. */
const parse = (text: string) => Object.fromEntries(text.split(' ').map((one) => one.split('=')));

const before = process.env;
const under = (text: string) => void (process.env = { ...before, ...parse(text) });
afterEach(() => void (process.env = before));

function run(distributed = {}) {
  const w = tf.variable(tf.ones([1, 1]));
  const model = { variables: [w], apply: (x: unknown) => (x as tf.Tensor).matMul(w) };
  const data = { x: tf.ones([10, 1]), y: tf.ones([10, 1]) };
  return train(model, data, {
    loss: 'meanSquaredError',
    optimizer: sgd({ learningRate: 0.1 }),
    datasetSize: 10,
    batchSize: 5,
    steps: 1,
    privacy: { noiseMultiplier: 10, delta: 1e-5, clipNorm: 1 },
    distributed,
  });
}

const ONE_TASK = 'SLURM_PROCID=0 SLURM_STEP_NUM_TASKS=1';
const SERVER = 'PMIX_NAMESPACE=7 PMIX_SERVER_URI4=none';
const mpirun = (rank: number, size: number, daemon = 'head') =>
  `OMPI_COMM_WORLD_RANK=${rank} OMPI_COMM_WORLD_SIZE=${size} PMIX_RANK=${rank} ${SERVER} ` +
  `OMPI_MCA_orte_hnp_uri=head OMPI_MCA_orte_local_daemon_uri=${daemon}`;

// The first variable of each is the one to be named.
test.each([
  'PMIX_RANK=0',
  'PMIX_RANK=1',
  'PMI_ID=0 PMI_PORT=none',
  'PMI_RANK=0',
  'PMI_SIZE=2',
  'PMI_RANK=0 PMI_SIZE=2',
  'PMI_RANK=2 PMI_SIZE=2',
  'PMI_RANK=1 PMI_SIZE=1',
  'PMI_RANK=-1 PMI_SIZE=1',
  'OMPI_COMM_WORLD_SIZE=two OMPI_COMM_WORLD_RANK=0',
  'OMPI_COMM_WORLD_SIZE= OMPI_COMM_WORLD_RANK=0',
  'OMPI_COMM_WORLD_SIZE=0 OMPI_COMM_WORLD_RANK=0',
  'OMPI_COMM_WORLD_SIZE=1.5 OMPI_COMM_WORLD_RANK=0',
  'MV2_COMM_WORLD_RANK=0 MV2_COMM_WORLD_SIZE=2 PMI_ID=0',
  'MPIRUN_RANK=0 MPIRUN_NPROCS=2',
  'PALS_RANKID=0',
  'ALPS_APP_PE=0',
  'FLUX_TASK_RANK=0 FLUX_JOB_SIZE=2',
  'JSM_NAMESPACE_RANK=0 JSM_NAMESPACE_SIZE=2',
  'RANK=0 WORLD_SIZE=2',
  'SLURM_PROCID=0 SLURM_STEP_NUM_TASKS=2',
  'SLURM_PROCID=1 SLURM_NTASKS=2',
  `PMI_RANK=0 PMI_SIZE=2 ${ONE_TASK}`,
  `PMI_ID=0 PMI_PORT=none ${ONE_TASK}`,
  `PMIX_RANK=0 ${SERVER} ${ONE_TASK}`,
  `RANK=0 WORLD_SIZE=2 ${mpirun(0, 1)}`,
  `SLURM_PROCID=0 SLURM_STEP_NUM_TASKS=2 ${mpirun(0, 1)}`,
  `SLURM_PROCID=1 SLURM_STEP_NUM_TASKS=2 ${mpirun(0, 4)}`,
])('train refuses to be a copy under %s', async (variables) => {
  under(variables);
  const { rank, size } = mpiWorld();
  expect(rank).toBeLessThan(size);
  const error = await run().catch((error) => error);
  expect(error).toBeInstanceOf(ConfigurationError);
  expect(error.message).toMatch(new RegExp(`${variables.split('=')[0]} .*HUSHGRAD_INDEPENDENT=1`));

  under(`${variables} HUSHGRAD_INDEPENDENT=1`);
  expect(mpiWorld()).toEqual({ rank: 0, size: 1 });
  expect((await run()).report.distributed).toBeUndefined();
});

test.each([
  'SLURM_PROCID=0 SLURM_NTASKS=8',
  ONE_TASK,
  `${ONE_TASK} PMIX_RANK=0 PMIX_NAMESPACE=slurm.pmix.5.0`,
  `${ONE_TASK} PMI_RANK=0 PMI_SIZE=1 PALS_RANKID=0`,
  mpirun(0, 1),
  'MV2_COMM_WORLD_RANK=0 MV2_COMM_WORLD_SIZE=1 PMI_ID=0',
  'PMI_ID=0 PMI_SIZE=1',
  'RANK=0 WORLD_SIZE=1',
  'RANK=8',
  'PMI_RANK= PMI_SIZE= HUSHGRAD_INDEPENDENT=0',
])('one process trains under %s', async (variables) => {
  under(variables);
  expect(mpiWorld()).toEqual({ rank: 0, size: 1 });
  expect((await run()).report.steps).toBe(1);
});

test.each([
  mpirun(3, 4),
  `${mpirun(3, 4)} ${ONE_TASK}`,
  `${mpirun(3, 4)} SLURM_PROCID=0 SLURM_STEP_NUM_TASKS=4`,
  `${mpirun(3, 4)} RANK=3 WORLD_SIZE=4`,
  `${mpirun(3, 4, 'remote')} SLURM_PROCID=1 SLURM_STEP_NUM_TASKS=2`,
  `SLURM_PROCID=3 SLURM_STEP_NUM_TASKS=4 PMIX_RANK=3 ${SERVER} PMIX_NAMESPACE=slurm.pmix.5.0`,
])('rank 3 of 4 may join under %s', (variables) => {
  expect(readLaunch(parse(variables))).toEqual({ place: { rank: 3, size: 4 } });
});

test('whatever else is set, a process with a rank above 0 never trains alone', () => {
  const ranks = (
    'OMPI_COMM_WORLD_RANK MV2_COMM_WORLD_RANK MPIRUN_RANK PMI_RANK PMI_ID PMIX_RANK PALS_RANKID ' +
    'ALPS_APP_PE JSM_NAMESPACE_RANK FLUX_TASK_RANK SLURM_PROCID'
  ).split(' ');
  const others = fc.subarray([
    ONE_TASK,
    mpirun(0, 1),
    'PMI_RANK=0 PMI_SIZE=1',
    'RANK=0 WORLD_SIZE=1',
    'FLUX_TASK_RANK=0 FLUX_JOB_SIZE=1',
    'MV2_COMM_WORLD_RANK=0 MV2_COMM_WORLD_SIZE=1',
  ]);
  const never = fc.property(others, fc.constantFrom(...ranks), fc.nat(9), (set, name, n) => {
    const { place, refusal } = readLaunch(parse([...set, `${name}=${n + 1}`].join(' ')));
    return refusal !== undefined || place.size > 1;
  });
  fc.assert(never, { seed: 1, numRuns: 1000 });
});

test('a misspelt HUSHGRAD_INDEPENDENT is refused', async () => {
  under('HUSHGRAD_INDEPENDENT=yes');
  await expect(run()).rejects.toThrow(/HUSHGRAD_INDEPENDENT must be 0 or 1, got 'yes'/);
});

test.each([0, -1, 1.5, NaN, '5000', null])('distributed.timeout %p is refused', (timeout) =>
  expect(run({ timeout })).rejects.toThrow(/distributed.timeout must be an integer ≥ 1/),
);

test("one of Open MPI's ranks refuses unless it can join the job that was described", () => {
  const join = (load: () => Addon) => () => connect({ rank: 1, size: 4 }, new Patience(1), load);
  const missing = (): never => {
    throw new Error('Cannot find module');
  };
  const singleton = { join: jest.fn(() => ({ rank: 0, size: 1 })) } as unknown as Addon;
  expect(join(missing)).toThrow(/libopenmpi-dev/);
  expect(join(() => singleton)).toThrow(/without the PMIX_ variables/);
  expect(singleton.join).not.toHaveBeenCalled();
  under(mpirun(1, 4));
  expect(join(() => singleton)).toThrow(/rank 0 of 1/);
});
