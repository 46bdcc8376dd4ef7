import { type Command, Option } from 'commander';
import { type Range, checkInteger, checkNumber } from '../base/errors';

export function examples(...lines: string[]): string {
  return `\nExamples:\n${lines.map((line) => `  hushgrad ${line}`).join('\n')}`;
}

/** A subcommand with what all of them have: --json, and examples in its help. */
export function subcommand(
  parent: Command,
  usage: string,
  description: string,
  ...shown: string[]
): Command {
  return parent
    .command(usage)
    .description(description)
    .option('--json', 'print the result as JSON')
    .addHelpText('after', examples(...shown));
}

/** Text that is no number stays text, so that the error can quote it. */
export function numeric(text: string): number | string {
  return text.trim() === '' || Number.isNaN(Number(text)) ? text : Number(text);
}

export function numberOption(flags: string, help: string, range: Range, hint?: string): Option {
  const option = new Option(flags, help);
  return option.argParser((text) => checkNumber(option.long!, numeric(text), range, hint));
}

export function integerOption(flags: string, help: string, min = 1): Option {
  const option = new Option(flags, help);
  return option.argParser((text) => checkInteger(option.long!, numeric(text), { min }));
}

export function epsilonOption(): Option {
  const help = 'the privacy budget ε; smaller is more private';
  return numberOption('--epsilon <ε>', help, { above: 0 }).makeOptionMandatory();
}

export function deltaOption(): Option {
  const help = 'the budget δ, well below 1 / dataset size';
  return numberOption('--delta <δ>', help, { above: 0, below: 1 }).makeOptionMandatory();
}

export function decimalOption(): Option {
  const help = "the file's decimal mark, where a number such as 1,234 is in doubt";
  return new Option('--decimal <mark>', help).choices(['point', 'comma']);
}

export function userIdsOption(): Option {
  const help = 'whether ids such as aB1 and Ab1, or 7 and 7.0, are two people (exact) or one';
  return new Option('--user-ids <matching>', help).choices(['exact', 'loose']);
}
