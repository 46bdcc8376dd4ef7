import { type Command, Option } from 'commander';
import type { CsvOptions, IdMatching } from '../../tasks/tables';
import type { Cost, Entry, Ledger, Status } from '../../privacy/ledger';
import { readJson } from '../../base/json-file';
import {
  decimalOption,
  epsilonOption,
  examples,
  numberOption,
  subcommand,
  userIdsOption,
} from '../options';
import { type Printing, aligned, print } from '../output';

interface Flags extends Printing, Pick<CsvOptions, 'decimal'> {
  dataset: string;
  unit: string;
  epsilon: number;
  delta: number;
  review?: boolean;
  id: string;
  dataVersion: string;
  purpose: string;
  query: string;
  userIds?: IdMatching;
  csv?: boolean;
  decision?: 'approve' | 'reject';
  reviewer: string;
  note?: string;
}

const APPROVE = 'ledger approve releases.db --dataset learners --unit learner --epsilon 1.2';
const RELEASE =
  'ledger release releases.db rows.csv --dataset learners --unit learner --id week-1 --data-version 2026-10 --purpose dashboard --query count.json';

/** Only an approval makes the file, so that a misspelt path is not a fresh budget. */
async function withLedger(
  path: string,
  use: (ledger: Ledger) => void | Promise<void>,
  create = false,
): Promise<void> {
  const ledger = (await import('../../privacy/ledger/index.js')).openLedger(path, { create });
  try {
    await use(ledger);
  } finally {
    ledger.close();
  }
}

const spell = ({ epsilon, delta }: Cost): string => `ε ${epsilon}, δ ${delta}`;

function statusLines(statuses: Status[]): string[] {
  return aligned([
    ['dataset', 'unit', 'budget', 'spent', 'remaining'],
    ...statuses.map(({ dataset, unit, budget, spent, remaining }) => [
      dataset,
      unit,
      ...[budget, spent, remaining].map(spell),
    ]),
  ]);
}

function entryLines({ id, state, cost, answer }: Omit<Entry, 'process'>): string[] {
  const heading = `${id}: ${state}, for ${spell(cost)}`;
  if (!answer) return [heading];
  const rows = answer.cells.map(({ group, bin, value, interval }) => [
    ...[group, bin].filter((label) => label !== undefined).map(String),
    value,
    `${100 * answer.confidence}% interval: ${interval.join(' to ')}`,
  ]);
  const omitted = answer.omitted ? [`${answer.omitted} smaller group(s) did not fit.`] : [];
  return [heading, ...aligned(rows), ...omitted];
}

async function release(ledger: Ledger, rowsPath: string, flags: Flags): Promise<void> {
  const { parseQuery } = await import('../../privacy/ledger/queries/query.js');
  const { needsRows } = await import('../../privacy/ledger/queries/admission.js');
  const { storeOf } = await import('../../privacy/ledger/ledger.js');
  const { checkAbout, releaseOf: releaseOf } = await import('../../privacy/ledger/requests.js');
  const { queryRows } = await import('../query-rows.js');
  const { id, dataset, unit, dataVersion: version, purpose } = flags;
  const query = parseQuery(readJson(flags.query));
  const about = checkAbout({ id, dataset, unit, version, purpose });
  const unanswered = needsRows(storeOf(ledger), about, releaseOf({ query }));
  const rows = unanswered ? await queryRows(rowsPath, query, flags) : [];
  // The public type leaves out rows that are collected already, which only the command can make.
  const receipt = ledger.release({ ...about, query }, rows as Iterable<object>);
  const repeated = receipt.repeated ? ['This id was charged before, and not again.'] : [];
  print(flags, receipt, [...entryLines(receipt), ...repeated]);
}

function review(ledger: Ledger, id: string, flags: Flags): void {
  const { decision, reviewer, note } = flags;
  const entry = decision
    ? ledger.review(id, { decision, reviewer, note })
    : { ...ledger.entry(id), answer: ledger.heldAnswer(id) };
  print(flags, entry, entryLines(entry));
}

function history(ledger: Ledger, { dataset, json, csv }: Flags): void {
  if (json || csv)
    return void process.stdout.write(ledger.export(json ? 'json' : 'csv', { dataset }));
  const rows = ledger
    .history({ dataset })
    .map((e) => [e.reservedAt, e.id, e.dataset, e.state, spell(e.cost), e.purpose]);
  print({}, undefined, aligned([['time', 'id', 'dataset', 'state', 'cost', 'purpose'], ...rows]));
}

function aboutDataset(command: Command): Command {
  return command
    .requiredOption('--dataset <name>', 'the data that the budget is for')
    .requiredOption('--unit <name>', 'what the guarantee protects, such as learner');
}

export function addLedger(program: Command): void {
  const parent = program
    .command('ledger')
    .description('keep privacy budgets, and charge releases to them')
    .addHelpText('after', examples(APPROVE, RELEASE));

  aboutDataset(subcommand(parent, 'approve <ledger.db>', "set a dataset's budget, once", APPROVE))
    .addOption(epsilonOption())
    .addOption(numberOption('--delta <δ>', 'the budget δ', { min: 0, below: 1 }).default(0))
    .option('--review', 'hold each answer until it is reviewed')
    .action((path: string, flags: Flags) => {
      const { dataset, unit, epsilon, delta, review } = flags;
      const approve = (ledger: Ledger): void => {
        const status = ledger.approve({ dataset, unit, budget: { epsilon, delta }, review });
        print(flags, status, statusLines([status]));
      };
      return withLedger(path, approve, true);
    });

  aboutDataset(
    subcommand(
      parent,
      'release <ledger.db> <rows.csv>',
      'charge for a query, and answer it',
      RELEASE,
    ),
  )
    .requiredOption('--id <id>', 'names the release; asking again gives the same answer')
    .requiredOption('--data-version <text>', 'the version of the data')
    .requiredOption('--purpose <text>', 'why it is released')
    .requiredOption('--query <file>', 'a count, sum, mean or histogram, as JSON')
    .addOption(decimalOption())
    .addOption(userIdsOption())
    .action((path: string, rows: string, flags: Flags) =>
      withLedger(path, (ledger) => release(ledger, rows, flags)),
    );

  subcommand(
    parent,
    'review <ledger.db> <id>',
    'show a held answer or, with --decision, settle it',
    'ledger review releases.db week-1 --decision approve --reviewer privacy-office',
  )
    .addOption(new Option('--decision <decision>', 'for good').choices(['approve', 'reject']))
    .option('--reviewer <name>', 'who decided')
    .option('--note <text>', 'why')
    .action((path: string, id: string, flags: Flags) =>
      withLedger(path, (ledger) => review(ledger, id, flags)),
    );

  subcommand(parent, 'status <ledger.db>', 'what is spent and left', 'ledger status releases.db')
    .option('--dataset <name>', 'only this dataset')
    .action((path: string, flags: Flags) =>
      withLedger(path, (ledger) => {
        const shown =
          flags.dataset === undefined ? ledger.datasets() : ledger.status(flags.dataset);
        print(flags, shown, statusLines([shown].flat()));
      }),
    );

  subcommand(parent, 'history <ledger.db>', 'every entry', 'ledger history releases.db --csv')
    .option('--dataset <name>', 'only this dataset')
    .addOption(new Option('--csv', 'print the entries as CSV').conflicts('json'))
    .action((path: string, flags: Flags) => withLedger(path, (ledger) => history(ledger, flags)));
}
