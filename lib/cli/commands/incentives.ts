import { writeFileSync } from 'node:fs';
import { type Command, Option } from 'commander';
import type { DesignOptions } from '../../tasks/incentives';
import { roundedUp } from '../../tasks/report-page/figures';
import { integerOption, numberOption, subcommand } from '../options';
import { type Printing, aligned, print } from '../output';

const choice = (flags: string, help: string, ...choices: string[]): Option =>
  new Option(flags, help).choices(choices).default(choices[0]);

export function addIncentives(program: Command): void {
  subcommand(
    program,
    'incentives',
    'the best noise when people choose whether to share their data',
    'incentives --subjects 1000 --trust local --objective accuracy',
  )
    .addOption(integerOption('--subjects <n>', 'how many are asked').makeOptionMandatory())
    .addOption(choice('--trust <model>', 'who adds the noise', 'local', 'central'))
    .addOption(choice('--objective <goal>', 'what to optimise', 'accuracy', 'welfare'))
    .addOption(numberOption('--spread <width>', "the range of subjects' values", { above: 0 }))
    .addOption(numberOption('--benefit <b>', 'what sharing is worth to a subject', { above: 0 }))
    .addOption(numberOption('--concern-deviation <s>', 'how much concern varies', { above: 0 }))
    .addOption(numberOption('--correlation <ρ>', 'between concern and value', {}))
    .addOption(numberOption('--delta <δ>', 'the δ to state ε at', { above: 0, below: 1 }))
    .addOption(numberOption('--min-sigma <σ>', 'the least noise allowed', { above: 0 }))
    .addOption(numberOption('--max-sigma <σ>', 'the most noise allowed', { above: 0 }))
    .option('--plot <file.svg>', 'draw the objective against the noise')
    .action(async ({ json, plot, ...design }: DesignOptions & Printing & { plot?: string }) => {
      const { optimalNoise, plotObjective } = await import('../../tasks/incentives/index.js');
      const best = optimalNoise(design);
      if (plot !== undefined) writeFileSync(plot, await plotObjective(design));
      const rows = [
        ['noise σ', best.sigma.toPrecision(5)],
        [`ε at δ = ${best.delta.toExponential()}`, roundedUp(best.epsilon)],
        ['share who take part', `${(100 * best.shareRate).toFixed(1)}%`],
        ['squared error', best.error.toPrecision(5)],
        ['welfare', best.welfare.toPrecision(5)],
      ];
      print({ json }, best, aligned(rows));
    });
}
