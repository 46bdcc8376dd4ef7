// Version 1 has no checksums. These are the checks that it allows, made before it is trusted.
import { processFromJSON } from '../accounting';
import { describe } from '../../base/errors';
import { Amount } from '../budget/amount';
import { allDatasets, entriesAfter, type Tables } from './rows';
import type { DatasetRow, EntryRow } from './schema';

const DECIMAL = /^\d+(\.\d+)?(e[+-]\d{1,3})?$/;

const areAmounts = (...texts: string[]): boolean => texts.every((text) => DECIMAL.test(text));
const areEqual = (a: Amount, b: Amount): boolean => a.fitsIn(b) && b.fitsIn(a);

const NOISE_FIELD =
  /^(|scales|units|rows|total|bins|grid|centre|resolution|steps|support|statistic|threshold)$/;
const ANSWER_FIELD = /^(\d*|cells|group|bin|value|interval|confidence|threshold|suppressed)$/;

function hasOnly(field: RegExp, json: string): boolean {
  let known = true;
  JSON.parse(json, (name, value) => ((known &&= field.test(name)), value));
  return known;
}

/** The process repeats each scale, except that of Laplace noise over several bins. */
function isSoundNoise(noise: string, process: string): boolean {
  const { scales, support } = JSON.parse(noise);
  const isPriced = ([name, scale]: [string, unknown]): boolean =>
    name === 'bins' || process.includes(`:${scale},"sensitivity"`);
  return (
    hasOnly(NOISE_FIELD, noise) &&
    Object.entries(scales).every(isPriced) &&
    (!support || support.statistic in scales)
  );
}

function isSoundEntry(row: EntryRow): boolean {
  const hasAnswer = row.state !== 'scheduled' && row.state !== 'reserved';
  if (hasAnswer !== (row.answer !== null) || !areAmounts(row.epsilon, row.delta)) return false;
  try {
    processFromJSON(row.process);
    const request = JSON.parse(row.request);
    if (row.kind !== 'query') return !hasAnswer;
    const price = row.schedule === null ? new Amount(request.epsilon, request.delta) : Amount.ZERO;
    return (
      areEqual(price, new Amount(row.epsilon, row.delta)) &&
      isSoundNoise(row.noise!, row.process) &&
      (!hasAnswer || hasOnly(ANSWER_FIELD, row.answer!))
    );
  } catch {
    return false;
  }
}

function isSoundDataset(row: DatasetRow, spent: Amount, entries: number): boolean {
  const { budgetEpsilon, budgetDelta, spentEpsilon, spentDelta } = row;
  return (
    (row.review === 0 || row.review === 1) &&
    row.entries === entries &&
    areAmounts(budgetEpsilon, budgetDelta, spentEpsilon, spentDelta) &&
    areEqual(spent, new Amount(spentEpsilon, spentDelta)) &&
    spent.fitsIn(new Amount(budgetEpsilon, budgetDelta))
  );
}

export function checkVersion1(db: Tables): void {
  const totals = new Map(
    allDatasets(db).map((row) => [row.dataset, { row, spent: Amount.ZERO, entries: 0 }]),
  );
  for (const entry of entriesAfter(db, 0)) {
    const total = totals.get(entry.dataset);
    if (total?.row.unit !== entry.unit || !isSoundEntry(entry)) {
      throw db.damaged(`entry ${entry.sequence} is not as it was written`);
    }
    total.spent = total.spent.plus(new Amount(entry.epsilon, entry.delta));
    total.entries++;
  }
  for (const { row, spent, entries } of totals.values()) {
    if (!isSoundDataset(row, spent, entries)) {
      throw db.damaged(`the totals of ${describe(row.dataset)} are not those of its entries`);
    }
  }
}
