import { type Control, type Task, runAsync } from '../../privacy/accounting/task';
import { isScheduled } from '../../privacy/ledger/runs';
import { checkLearns, checkStaysFinite, workloadOf } from '../../mechanisms/optimizers';
import { exportKey, purposeKey } from '../../base/random';
import { sizeUnderAudit } from '../audit';
import { checkRoom, foreseenBytes } from '../checkpoint/room';
import { settingsOf } from '../checkpoint/settings';
import { type Place, openList, placeAfter } from '../../privacy/report/series';
import { type Choice, choose } from '../../privacy/planning/comparison';
import { type Request, checkDatasetSize, checkLength } from '../../privacy/planning/request';
import { withoutCount } from '../../privacy/planning/size';
import type { Opened } from './open';

/** A run with its guarantee, alone and among the others. */
export interface Priced extends Opened {
  readonly request: Request;
  readonly choice: Choice;
  /** Names the run in totals. It comes from the key, and tells nothing of it. */
  readonly id: string;
  readonly place: Place;
}

function requestOf({ options, privacy, model, size, summed, team }: Opened): Request {
  const { audit, batchSize, optimizer, ledger } = options;
  const { datasetSize, countEpsilon } = size;
  return {
    ...checkLength(options),
    datasetSize: checkDatasetSize(
      audit ? sizeUnderAudit(audit, datasetSize) : datasetSize,
      batchSize,
    ),
    privacy,
    workload: (steps) => workloadOf(optimizer, steps),
    parameterCount: model.variables.reduce((count, { size }) => count + size, 0),
    workers: team?.data === 'independent' ? team.world.size : undefined,
    countEpsilon,
    // A run that was declared beforehand must be priced as plan() priced it.
    failureWithinDelta: ledger && !isScheduled(ledger) && !openList(summed),
  };
}

/** Refuses a run that is bound to fail, or to learn nothing, now that its length is known. */
function checkWorthRunning(run: Opened, choice: Choice): void {
  const { options, model, size, store, stored, team } = run;
  if (store && stored?.step !== choice.steps) {
    checkRoom(store.path, foreseenBytes(model, options, choice, team?.world.size ?? 1));
  }
  if (stored || choice.noiseMultiplier === 0) return;
  const { optimizer } = options;
  checkStaysFinite(optimizer);
  // Nobody could have fitted a new schedule to steps that follow from a noisy count.
  const guessed =
    size.from === 'noisy' && options.steps === undefined && optimizer.iterations === 0;
  const steerable = options.onStep !== undefined;
  checkLearns(optimizer, choice.steps, { idle: guessed ? 0.9 : 0.5, steerable });
}

/** Runs that were given one key still have different ids, unless they are alike in every setting. */
function idOf(
  { model, privacy, options, series, earlier, runKey }: Opened,
  choice: Choice,
): string {
  const settings = settingsOf(model, privacy, options, series);
  const context = [choice.process, settings, earlier.map(({ parts }) => parts)];
  return exportKey(purposeKey(runKey, `report of ${JSON.stringify(context)}`)).hex.slice(0, 16);
}

async function priced(run: Opened, control: Control): Promise<Priced> {
  const { series, summed, stored, team } = run;
  const decide = <T>(task: Task<T>): Promise<T> =>
    team ? team.decide(() => runAsync(task, control)) : runAsync(task, control);
  const request = requestOf(run);
  const choice = stored?.choice ?? (await decide(choose(request)));
  checkWorthRunning(run, choice);
  const id = stored?.id ?? idOf(run, choice);
  const place = await decide(placeAfter(summed, series.declared, choice, id));
  return { ...run, request, choice, id, place };
}

export async function price(run: Opened, onProgress?: Control['onProgress']): Promise<Priced> {
  const { options, privacy, size, stored } = run;
  try {
    return await priced(run, { signal: options.signal, onProgress });
  } catch (error) {
    if (stored || size.countEpsilon === undefined) throw error;
    const { batchSize, steps, epochs } = options;
    throw withoutCount(error, [batchSize, steps, epochs, ...Object.values(privacy)]);
  }
}
