// What this process knows of the runs behind a model's weights, held against a report.
import type * as tf from '@tensorflow/tfjs';
import { ConfigurationError } from '../../base/errors';
import type { Report } from '../../privacy/report/report';
import { type Spent, spentOf } from '../../privacy/report/spent';
import { readReport } from '../../privacy/report/stored';
import {
  covers,
  isOverwritten,
  noteEnded,
  noteShaped,
  runsBehind,
  runsFollowed,
  stepsBehind,
} from '../models/lineage';

/** 'run' where the weights were seen to come from the report's run, and 'caller' where nothing is known. */
export type ReportOrigin = 'run' | 'caller';

/** The runs of loaded reports that had themselves been taken on trust. */
const trusted = new WeakSet<Spent>();

type Weighted = tf.LayersModel | readonly tf.Variable[];

const variablesOf = (model: Weighted): tf.Variable[] =>
  'weights' in model ? model.weights.map((weight) => weight.read() as tf.Variable) : [...model];

function opened(json: unknown, source: string): [Spent, Report] {
  const report = readReport(json, source);
  return [spentOf(report, json), report];
}

/** Refuses a report that is known not to describe these weights. */
export function originOf(model: Weighted, report: Report): ReportOrigin {
  const [claimed, { steps, stoppedBy }] = opened(report, 'report');
  const variables = variablesOf(model);
  const known = runsBehind(variables);
  if (known.length === 0) return 'caller';
  // A report counts every earlier run, except those that protect another unit.
  const comparable = known.filter(({ unit }) => unit === claimed.unit);
  if (
    comparable.length === 0 ||
    !comparable.every((run) => covers(claimed, run)) ||
    runsFollowed(variables).some((run) => covers(run, claimed))
  ) {
    throw new ConfigurationError(
      'This report does not count every run that trained these weights: it is of another model, ' +
        'or of an earlier run. Give the report of the last run on this model.',
    );
  }
  const same = comparable.filter((run) => covers(run, claimed));
  // Its epsilonSoFar would be too small.
  if (stoppedBy === 'signal' && same.some((run) => stepsBehind(run) > steps)) {
    throw new ConfigurationError(
      `This report is of a run that was stopped after step ${steps}, and has since been resumed. ` +
        'Give the report of the last call that trained this model.',
    );
  }
  const changed = variables.find(isOverwritten);
  if (changed) {
    throw new ConfigurationError(
      `The weight ${changed.name} has changed since the run of this report, which so may not ` +
        'cover it. Save the model before you change it, or save it without a report.',
    );
  }
  return same.some((run) => !trusted.has(run)) ? 'run' : 'caller';
}

/** A later run on a loaded model counts the stored one in its total, as it would have before saving. */
export function noteLoaded(
  model: Weighted,
  report: unknown,
  source: string,
  origin: unknown,
): void {
  const [run, { steps }] = opened(report, source);
  noteEnded(run, steps);
  if (origin !== 'run') trusted.add(run);
  noteShaped(variablesOf(model), [run]);
}
