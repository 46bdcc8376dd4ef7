import { type Control, type Task, runAsync } from '../../privacy/accounting/task';
import { isScheduled } from '../../privacy/ledger/runs';
import { checkLearns, checkStaysFinite, workloadOf } from '../../mechanisms/optimizers';
import { exportKey, purposeKey } from '../../base/random';
import { sizeUnderAudit } from '../audit';
import { checkRoom, foreseenBytes } from '../checkpoint/room';
import { type Place, openList, placeAfter } from '../../privacy/report/series';
import { type PricingRequest, checkDatasetSize } from '../../privacy/planning/request';
import { withoutCount } from '../../privacy/planning/size';
import type { Opened } from './open';
import { priceRun } from '../../privacy/planning/comparison';
import type { Pricing } from '../../privacy/planning/pricing';
import { clipGroupsOf } from '../plan/privacy';

/** A run with its guarantee, alone and among the others. */
export interface Priced extends Opened {
  readonly request: PricingRequest;
  readonly pricing: Pricing;
  /** Names the run in totals. It comes from the key, and tells nothing of it. */
  readonly id: string;
  readonly place: Place;
}

function requestOf(run: Opened): PricingRequest {
  const { length, privacy, model, optimizer, audit, ledger, size, summed, ranks } = run;
  const planned = audit ? sizeUnderAudit(audit, size.datasetSize) : size.datasetSize;
  return {
    ...length,
    datasetSize: checkDatasetSize(planned, length.batchSize),
    privacy,
    clipGroups: clipGroupsOf(privacy),
    workload: (steps) => workloadOf(optimizer, steps),
    parameterCount: model.variables.reduce((count, { size }) => count + size, 0),
    workers: ranks.layout?.data === 'independent' ? ranks.size : undefined,
    countEpsilon: size.countEpsilon,
    // A run that was declared beforehand must be priced as plan() priced it.
    failureWithinDelta: ledger && !isScheduled(ledger) && !openList(summed),
  };
}

/** Refuses a run that is bound to fail, or to learn nothing, now that its length is known. */
function checkWorthRunning(run: Opened, pricing: Pricing): void {
  const { model, optimizer, length, size, store, stored, steerable } = run;
  if (store && stored?.step !== pricing.steps) {
    const held = {
      averaged: run.step.weightAverage !== undefined,
      secondMoments: run.privacy.secondMoments,
      ranks: run.ranks.size,
    };
    checkRoom(store.path, foreseenBytes(model, optimizer, pricing, held, stored?.state.weights));
  }
  if (stored) return;
  checkStaysFinite(optimizer);
  if (pricing.noiseMultiplier === 0) return;
  // Nobody could have fitted a new schedule to steps that follow from a noisy count.
  const guessed = size.from === 'noisy' && length.steps === undefined && optimizer.iterations === 0;
  checkLearns(optimizer, pricing.steps, { idle: guessed ? 0.9 : 0.5, steerable });
}

/** Runs that were given one key still have different ids, unless they are alike in every setting. */
function idOf({ settings, earlier, runKey }: Opened, { process }: Pricing): string {
  const context = [process, settings(), earlier.map(({ parts }) => parts)];
  return exportKey(purposeKey(runKey, `report of ${JSON.stringify(context)}`)).hex.slice(0, 16);
}

async function priced(run: Opened, control: Control): Promise<Priced> {
  const { series, summed, stored, ranks } = run;
  // A Monte Carlo bound, or an optimised strategy, can differ by machine.
  const decide = <T>(task: Task<T>): Promise<T> => ranks.decide(() => runAsync(task, control));
  const request = requestOf(run);
  const pricing = stored?.choice ?? (await decide(priceRun(request)));
  checkWorthRunning(run, pricing);
  const id = stored?.id ?? idOf(run, pricing);
  const place = await decide(placeAfter(summed, series.declared, pricing, id));
  return { ...run, request, pricing, id, place };
}

export async function price(run: Opened, onProgress?: Control['onProgress']): Promise<Priced> {
  const { length, privacy, size, stored, signal } = run;
  try {
    return await priced(run, { signal, onProgress });
  } catch (error) {
    if (stored || size.countEpsilon === undefined) throw error;
    throw withoutCount(error, Object.values({ ...length, ...privacy }));
  }
}
