import type { Command } from 'commander';
import { runSync } from '../../privacy/accounting/task';
import { ConfigurationError } from '../../base/errors';
import { roundedUp } from '../../tasks/report-page/figures';
import { priceRun } from '../../privacy/planning/comparison';
import type { Pricing } from '../../privacy/planning/pricing';
import { type PricingOptions, checkPricing } from '../../privacy/planning/options';
import { type PricingRequest, checkDatasetSize } from '../../privacy/planning/request';
import { type MechanismFlags, samplerOption, strategyOption } from '../mechanism';
import { deltaOption, epsilonOption, integerOption, numberOption, subcommand } from '../options';
import { type Printing, aligned, print } from '../output';

interface Flags extends Printing, MechanismFlags {
  delta: number;
  epsilon?: number;
  noiseMultiplier?: number;
  sampleRate?: number;
  datasetSize?: number;
  batchSize?: number;
  epochs?: number;
  steps?: number;
  parameters?: number;
  momentum?: number;
  memory?: number;
}

function withRun(command: Command): Command {
  return command
    .addOption(deltaOption())
    .addOption(integerOption('--dataset-size <n>', 'the number of records'))
    .addOption(integerOption('--batch-size <n>', 'the expected size of a batch'))
    .addOption(numberOption('--epochs <n>', 'passes over the data', { above: 0 }))
    .addOption(integerOption('--steps <n>', 'the number of steps').conflicts('epochs'))
    .addOption(
      numberOption('--momentum <β>', 'the momentum to fit a strategy to', { min: 0, below: 1 }),
    );
}

function withMechanism(command: Command): Command {
  const rate = numberOption(
    '--sample-rate <q>',
    'batch size over dataset size, in place of both',
    { above: 0, max: 1 },
    'Did you mean --batch-size with --dataset-size?',
  );
  return withRun(command)
    .addOption(rate.conflicts(['datasetSize', 'batchSize']))
    .addOption(strategyOption({ auto: false }))
    .addOption(samplerOption());
}

function sizesOf(flags: Flags): Pick<PricingRequest, 'datasetSize' | 'batchSize'> {
  const { sampleRate, datasetSize, batchSize } = flags;
  // The price depends on the two sizes only through their ratio.
  if (sampleRate !== undefined) return { datasetSize: 1, batchSize: sampleRate };
  if (datasetSize === undefined || batchSize === undefined) {
    const other = flags.parameters === undefined ? ', or --sample-rate' : '';
    throw new ConfigurationError(`Give both --dataset-size and --batch-size${other}.`);
  }
  return { datasetSize: checkDatasetSize(datasetSize, batchSize), batchSize };
}

/** Prices the run by the same code as `train`, so that the two agree. */
function priced(flags: Flags, extra?: Partial<PricingOptions>): Pricing {
  const { epsilon, delta, noiseMultiplier, strategy, sampler, epochs, steps, momentum } = flags;
  const sizes = sizesOf(flags);
  if (epochs === undefined && steps === undefined) {
    throw new ConfigurationError('Give the length of the run as --steps or --epochs.');
  }
  const given = { epsilon, delta, noiseMultiplier, strategy, sampling: sampler, ...extra };
  return runSync(
    priceRun({
      ...sizes,
      epochs,
      steps,
      privacy: checkPricing(given),
      parameterCount: flags.parameters,
      workload: momentum === undefined ? undefined : () => ({ momentum }),
    }),
  );
}

function show(flags: Flags, pricing: Pricing, lines: string[]): void {
  const { epsilon, delta, noiseMultiplier, steps, sampling, strategy, failureProbability } =
    pricing;
  const { process, accountantSettings, comparison } = pricing;
  const monteCarlo = failureProbability > 0 ? { failureProbability } : undefined;
  const run = { epsilon, delta, noiseMultiplier, steps, sampling, strategy, monteCarlo };
  const mechanism = strategy ? `DP-FTRL (${strategy})` : 'DP-SGD';
  print(flags, { version: 1, ...run, process, accountantSettings, comparison }, [
    ...lines,
    `${mechanism}, ${steps} steps, ${sampling.kind} sampling, adding or removing one record.`,
    ...(monteCarlo ? [`A Monte Carlo bound, wrong with probability ${failureProbability}.`] : []),
  ]);
}

const guarantee = ({ epsilon, delta }: Pricing): string =>
  `ε = ${roundedUp(epsilon)} at δ = ${delta.toExponential()}`;

function comparisonLines({ comparison = [] }: Pricing): string[] {
  return aligned([
    ['', 'mechanism', 'sampler', 'noise multiplier', 'error', 'memory'],
    ...comparison.map((row) => [
      row.chosen ? '*' : '',
      row.mechanism,
      row.sampling,
      roundedUp(row.noiseMultiplier),
      row.error.toPrecision(3),
      `${(row.memoryBytes / 2 ** 20).toFixed(1)} MiB`,
    ]),
  ]);
}

export function addPricing(program: Command): void {
  const epsilon = subcommand(
    program,
    'epsilon',
    'the ε that a run spends',
    'epsilon --noise-multiplier 0.8 --sample-rate 0.01 --steps 1000 --delta 1e-5',
    'epsilon --noise-multiplier 2 --dataset-size 60000 --batch-size 500 --epochs 5 --strategy band-mf:8 --delta 1e-5',
  ).addOption(
    numberOption('--noise-multiplier <σ>', 'the noise over the clip norm', {
      min: 0,
    }).makeOptionMandatory(),
  );
  withMechanism(epsilon).action((flags: Flags) => {
    const pricing = priced(flags);
    show(flags, pricing, [guarantee(pricing)]);
  });

  const calibrate = subcommand(
    program,
    'calibrate',
    'the least noise that meets a budget',
    'calibrate --epsilon 3 --delta 1e-5 --dataset-size 60000 --batch-size 256 --epochs 10',
  ).addOption(epsilonOption());
  withMechanism(calibrate).action((flags: Flags) => {
    const pricing = priced(flags);
    const noise = `noise multiplier = ${roundedUp(pricing.noiseMultiplier)}`;
    show(flags, pricing, [`${noise}, for ${guarantee(pricing)}`]);
  });

  const plan = subcommand(
    program,
    'plan',
    'compare mechanisms for a budget and a run',
    'plan --epsilon 4 --delta 1e-5 --dataset-size 50000 --batch-size 500 --epochs 5 --momentum 0.9',
  ).addOption(epsilonOption());
  withRun(plan)
    .addOption(integerOption('--parameters <n>', 'the size of the model').default(100_000))
    .addOption(integerOption('--memory <MiB>', 'the limit on noise buffers', 0).default(1024))
    .action((flags: Flags) => {
      const pricing = priced(flags, { strategy: 'auto', memoryLimit: flags.memory! * 2 ** 20 });
      show(flags, pricing, [
        ...comparisonLines(pricing),
        '',
        `* leaves the least noise in the weights, and gives ${guarantee(pricing)}:`,
      ]);
    });
}
