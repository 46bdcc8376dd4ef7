import type { Command } from 'commander';
import { samplerOption, strategyOption } from './mechanism';
import {
  decimalOption,
  deltaOption,
  epsilonOption,
  integerOption,
  numberOption,
  userIdsOption,
} from './options';

/** How the help describes each default. */
type Defaults = Record<'batchSize' | 'epochs' | 'clipNorm', string>;

/** The flags of every command that trains. */
export function withJobOptions(command: Command, defaults: Defaults): Command {
  return command
    .addOption(epsilonOption())
    .addOption(deltaOption())
    .requiredOption('--out <folder>', 'where the model and the report go')
    .addOption(
      integerOption(
        '--dataset-size <n>',
        'a public, round number of rows or users (default: a noisy count, for 2% of ε)',
      ),
    )
    .addOption(integerOption('--batch-size <n>', `(default: ${defaults.batchSize})`))
    .addOption(numberOption('--epochs <n>', `(default: ${defaults.epochs})`, { above: 0 }))
    .addOption(numberOption('--learning-rate <rate>', "Adam's first rate", { above: 0 }))
    .addOption(
      numberOption(
        '--clip-norm <c>',
        `the bound on a record's gradient (default: ${defaults.clipNorm})`,
        { above: 0 },
      ),
    )
    .addOption(strategyOption({ auto: true }))
    .addOption(samplerOption())
    .option('--cuda', 'train on the GPU')
    .option('--validation <public-file>', 'rows to score on, which get no protection')
    .option('--audit', 'attack the model, for a lower bound on ε')
    .option('--after <report.json>', 'the last run on this data, to add up the budgets')
    .option('--checkpoint <file>', "the run's secret state (default: <folder>.checkpoint)")
    .option('--resume', 'go on from the checkpoint')
    .addOption(integerOption('--seed <n>', 'repeat a run exactly; for tests, as it voids ε', 0))
    .addOption(decimalOption())
    .addOption(userIdsOption());
}
