import { rmSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import * as data from '../../data';
import { ConfigurationError } from '../../errors';
import { key } from '../../random';
import { type AuditSummary, type PageReport, reportPage } from '../../report-page';
import { roundedUp, spellScore } from '../../report-page/figures';
import { type DataSource, type Report, type Run, type StepEvent, train } from '../../training';
import { interruptible } from '../interrupt';
import { readJson } from '../json-file';
import type { MechanismFlags } from '../mechanism';
import { Failure, type Printing, note, print, toJson } from '../output';
import { type DestinationFlags, prepareDestination } from './destination';
import { noteMisfits } from './misfits';
import { buildModel, saveModel } from './model';
import { scoreOf } from './scores';
import { type LengthFlags, scheduleOf } from './settings';

export interface TrainFlags extends Printing, MechanismFlags, LengthFlags, DestinationFlags {
  schema: string;
  epsilon: number;
  delta: number;
  hidden?: number[];
  datasetSize?: number;
  clipNorm: number;
  validation?: string;
  after?: string;
  seed?: number;
  cuda?: boolean;
  decimal?: data.CsvOptions['decimal'];
}

const MOST_CANARIES = 1000;

const sourceOf = ({ length, get, fingerprint }: data.Table): DataSource => ({
  length,
  get,
  fingerprint,
});

/** Without a terminal there is no bar, so a line marks each tenth of the run. */
function noteProgress({ step, steps }: StepEvent): void {
  const tenth = (done: number): number => Math.floor((10 * done) / steps);
  if (!process.stderr.isTTY && tenth(step) > tenth(step - 1)) note(`Step ${step} of ${steps}`);
}

async function loadTables(
  path: string,
  schema: data.Schema,
  { validation, decimal }: TrainFlags,
  signal: AbortSignal,
): Promise<[data.Table, data.Table | undefined]> {
  note(`Reading ${path}`);
  const table = await data.loadTable(path, schema, { decimal, signal });
  noteMisfits(path, table.misfits);
  if (table.skipped > 0) note(`${path}: ${table.skipped} row(s) with no usable label left out.`);
  if (validation === undefined) return [table, undefined];
  const held = await data.loadTable(validation, schema, { decimal, signal, forScoring: true });
  if (validation === path || held.fingerprint === table.fingerprint) {
    throw new ConfigurationError(
      '--validation gets no protection, so it cannot be the private rows.',
    );
  }
  noteMisfits(validation, held.misfits);
  return [table, held];
}

function summaryOf({ audit }: Run): AuditSummary | undefined {
  if (!audit) return undefined;
  const { epsilon, attackAuc, flip } = audit;
  return { epsilon, attackAuc, canaries: flip.canaryIndices.length };
}

function show(flags: TrainFlags, report: PageReport, audit?: AuditSummary): void {
  const { epsilon, delta, unit, total, tabular } = report;
  const lines = [
    `ε = ${roundedUp(epsilon)} at δ = ${delta.toExponential()}, for adding or removing one ${unit === 'user' ? 'user' : 'row'}.`,
    total &&
      `All ${total.runs} runs together: ε = ${roundedUp(total.epsilon)} at δ = ${total.delta}.`,
    tabular?.validation && `Validation: ${spellScore(tabular.validation)}.`,
    audit && `Audit: the attack shows ε ≥ ${audit.epsilon.toFixed(3)}.`,
    `The model is in ${flags.out}, and its report is ${join(flags.out, 'report.html')}.`,
  ];
  print(
    flags,
    { ...report, audit },
    lines.filter((line) => line !== undefined),
  );
  if (audit) {
    note(
      "Warning: ε does not cover the audit's figures. Before you publish the folder, run: " +
        `hushgrad report ${join(flags.out, 'report.json')} --out ${join(flags.out, 'report.html')}`,
    );
  }
}

async function run(path: string, flags: TrainFlags, signal: AbortSignal): Promise<void> {
  const { epsilon, delta, clipNorm, strategy, sampler, datasetSize, seed, out } = flags;
  if (flags.model === 'linear' && flags.hidden) {
    throw new ConfigurationError('A linear model has no --hidden layers.');
  }
  const hidden = flags.model === 'linear' ? [] : (flags.hidden ?? [32]);
  const schema = data.parseSchema(readJson(flags.schema), flags.schema);
  const after = flags.after === undefined ? undefined : (readJson(flags.after) as Report);
  if (flags.cuda) await import('../../backend/cuda/index.js');
  const checkpoint = prepareDestination(flags);
  if (schema.draft) {
    note(`Warning: ${flags.schema} is an unreviewed draft. ε does not cover what it reveals.`);
  }
  const [table, held] = await loadTables(path, schema, flags, signal);
  const { userIds } = table;
  const size = datasetSize ?? (userIds ? new Set(userIds).size : table.length);
  if (delta * size >= 1) note(`Warning: --delta should be well below 1 / ${size}.`);

  const label = data.labelOf(schema);
  const model = buildModel(schema, hidden, seed);
  const result = await train(
    model,
    { ...sourceOf(table), userIds },
    {
      ...scheduleOf(flags, size),
      loss: label.type === 'category' ? 'softmaxCrossEntropy' : 'meanSquaredError',
      datasetSize,
      privacy: { epsilon, delta, clipNorm, strategy, sampling: sampler, after },
      validation: held && { ...sourceOf(held), public: true },
      checkpoint: checkpoint === undefined ? undefined : { path: checkpoint },
      audit: flags.audit
        ? { canaries: Math.max(2, Math.min(MOST_CANARIES, Math.floor(size / 10))) }
        : undefined,
      key: seed === undefined ? undefined : key(seed),
      onStep: noteProgress,
      signal,
    },
  );
  const { steps, plannedSteps, stoppedBy, treatedAsPublic } = result.report;
  if (stoppedBy === 'signal') {
    const advice = checkpoint ? ' Run the same command with --resume to go on.' : '';
    const { exitCode } = signal.reason as Failure;
    throw new Failure(`Stopped at step ${steps} of ${plannedSteps}.${advice}`, exitCode);
  }

  const report: PageReport = {
    ...result.report,
    treatedAsPublic: [...treatedAsPublic, "the schema: the columns' names, ranges and categories"],
    tabular: {
      label: label.name,
      inputs: data.inputsOf(schema).map(({ name }) => name),
      userId: schema.userId,
      hidden,
      draftSchema: schema.draft ?? false,
      validation: held && scoreOf(schema, held, result.validation.at(-1)!),
    },
  };
  const audit = summaryOf(result);
  await saveModel(model, out);
  writeFileSync(join(out, 'schema.json'), toJson(schema));
  writeFileSync(join(out, 'report.json'), toJson(report));
  writeFileSync(join(out, 'report.html'), await reportPage(report, audit));
  if (checkpoint) rmSync(checkpoint);
  show(flags, report, audit);
}

export function trainOnTable(path: string, flags: TrainFlags): Promise<void> {
  return interruptible((signal) => run(path, flags, signal));
}
