import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import * as data from '.';
import { type World, joinWorld } from '../../mechanisms/mpi';
import { ConfigurationError } from '../../base/errors';
import { key } from '../../base/random';
import { type AuditSummary, type PageReport, reportPage } from '../report-page';
import { roundedUp, spellScore } from '../report-page/figures';
import type { DataSource, Report, Run, StepEvent } from '../../training';
import { CheckpointStore } from '../../training/checkpoint/store';
import { trainSized } from '../../training/train';
import { interruptible } from '../../cli/interrupt';
import { readJson } from '../../base/json-file';
import type { MechanismFlags } from '../../cli/mechanism';
import { Failure, type Printing, mute, note, print, toJson } from '../../cli/output';
import { type DestinationFlags, checkpointPath, prepareDestination } from './destination';
import { noteMisfits } from './misfits';
import { buildModel, saveModel } from './model';
import { scoreOf } from './scores';
import { type LengthFlags, leastSize, scheduleOf } from './settings';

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
  userIds?: data.IdMatching;
}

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
  { validation, decimal, userIds }: TrainFlags,
  signal: AbortSignal,
): Promise<[data.Table, data.Table | undefined]> {
  note(`Reading ${path}`);
  const table = await data.loadTable(path, schema, { decimal, signal, userIds });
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
    report.countEpsilon === undefined
      ? undefined
      : `Of that, ${roundedUp(report.countEpsilon)} paid for a noisy count of the data, which --dataset-size would save.`,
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

function readSchema(path: string): data.Schema {
  const schema = data.parseSchema(readJson(path), path);
  if (!schema.draft) return schema;
  throw new ConfigurationError(
    `${path} is a draft: its ranges and categories were read off a table, and would be published ` +
      'with the model, outside ε. Keep only those that you could state without seeing the rows, ' +
      'and delete its "draft" line. Or draft it from public data, with --public.',
  );
}

/** Rank 0's file goes last, so that a job that is cut short here still shows as unfinished. */
async function removeCheckpoint(path: string, world?: World): Promise<void> {
  const store = new CheckpointStore(path, world);
  world?.barrier();
  if (world?.rank) await store.remove();
  world?.barrier();
  if (!world?.rank) await store.remove();
}

async function run(path: string, flags: TrainFlags, signal: AbortSignal): Promise<void> {
  const { epsilon, delta, clipNorm, strategy, sampler, datasetSize, seed, out } = flags;
  if (flags.model === 'linear' && flags.hidden) {
    throw new ConfigurationError('A linear model has no --hidden layers.');
  }
  const hidden = flags.model === 'linear' ? [] : (flags.hidden ?? [32]);
  const schema = readSchema(flags.schema);
  const after = flags.after === undefined ? undefined : (readJson(flags.after) as Report);
  if (flags.cuda) await import('../../tfjs/backends/cuda/activate.js');
  const checkpoint = checkpointPath(flags);
  // Under mpirun, rank 0 speaks and writes for all.
  const world = joinWorld();
  const writes = !world?.rank;
  if (writes) prepareDestination(flags);
  else mute();
  const [table, held] = await loadTables(path, schema, flags, signal);
  const { userIds } = table;
  if (delta * (datasetSize ?? (userIds ? new Set(userIds).size : table.length)) >= 1) {
    note(`Warning: --delta should be well below 1 / the number of ${userIds ? 'users' : 'rows'}.`);
  }

  const label = data.labelOf(schema);
  const model = buildModel(schema, hidden, seed);
  const result = await trainSized(
    model,
    { ...sourceOf(table), userIds },
    {
      ...scheduleOf(flags, datasetSize ?? leastSize(flags)),
      loss: label.type === 'category' ? 'softmaxCrossEntropy' : 'meanSquaredError',
      datasetSize,
      privacy: { epsilon, delta, clipNorm, strategy, sampling: sampler, after },
      validation: held && { ...sourceOf(held), public: true },
      checkpoint: checkpoint === undefined ? undefined : { path: checkpoint },
      key: seed === undefined ? undefined : key(seed),
      onStep: noteProgress,
      signal,
    },
    (size) => scheduleOf(flags, size),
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
      draftSchema: false,
      validation: held && scoreOf(schema, held, result.validation.at(-1)!),
    },
  };
  const audit = summaryOf(result);
  if (writes) {
    await saveModel(model, out);
    writeFileSync(join(out, 'schema.json'), toJson(schema));
    writeFileSync(join(out, 'report.json'), toJson(report));
    writeFileSync(join(out, 'report.html'), await reportPage(report, audit));
  }
  if (checkpoint) await removeCheckpoint(checkpoint, world);
  if (writes) show(flags, report, audit);
}

export function trainOnTable(path: string, flags: TrainFlags): Promise<void> {
  return interruptible((signal) => run(path, flags, signal));
}
