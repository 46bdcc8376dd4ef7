// The datasets table: what was approved, and what has been spent of it.
import {
  BudgetExceededError,
  checkChoice,
  checkNumber,
  checkOptions,
  ConfigurationError,
  describe,
} from '../errors';
import { Amount, type Cost } from './amounts';
import type { About } from './requests';
import type { DatasetRow } from './schema';
import type { Store } from './store';
import { checkText } from './text';

export interface Approval {
  dataset: string;
  /** What the guarantee protects, such as 'learner'. */
  unit: string;
  budget: { epsilon: number; delta?: number };
  /** Holds each answer until `review` approves it. */
  review?: boolean;
}

export interface Status {
  readonly dataset: string;
  readonly unit: string;
  readonly review: boolean;
  readonly budget: Cost;
  /** Rounded up where a number cannot hold it. */
  readonly spent: Cost;
  /** Rounded down, so that it can always be reserved. */
  readonly remaining: Cost;
  readonly entries: number;
  readonly approvedAt: string;
}

const SELECT = 'SELECT * FROM datasets WHERE dataset = ?';

const budgetOf = (row: DatasetRow): Amount => new Amount(row.budgetEpsilon, row.budgetDelta);
const spentOf = (row: DatasetRow): Amount => new Amount(row.spentEpsilon, row.spentDelta);

export function statusOf(row: DatasetRow): Status {
  return {
    dataset: row.dataset,
    unit: row.unit,
    review: row.review === 1,
    budget: budgetOf(row).roundedDown(),
    spent: spentOf(row).roundedUp(),
    remaining: budgetOf(row).minus(spentOf(row)).roundedDown(),
    entries: row.entries,
    approvedAt: row.approvedAt,
  };
}

export function findDataset(store: Store, dataset: string): DatasetRow {
  const row = store.get<DatasetRow>(SELECT, checkText('dataset', dataset));
  if (row) return row;
  throw new ConfigurationError(
    `The dataset ${describe(dataset)} has no budget. Approve one first, with ledger.approve.`,
  );
}

export function approveBudget(store: Store, approval: Approval): DatasetRow {
  checkOptions('approve', approval, ['dataset', 'unit', 'budget', 'review']);
  checkOptions('budget', approval.budget, ['epsilon', 'delta']);
  const { budget, review = false } = approval;
  const { delta = 0 } = budget;
  const dataset = checkText('dataset', approval.dataset);
  const terms = [
    checkText('unit', approval.unit),
    Number(checkChoice('review', review, [true, false])),
    String(checkNumber('budget.epsilon', budget.epsilon, { above: 0 })),
    String(checkNumber('budget.delta', delta, { min: 0, below: 1 })),
  ];
  store.run(
    "INSERT INTO datasets VALUES (?, ?, ?, ?, ?, '0', '0', 0, ?) ON CONFLICT DO NOTHING",
    dataset,
    ...terms,
    new Date().toISOString(),
  );
  const row = findDataset(store, dataset);
  const stored = [row.unit, row.review, row.budgetEpsilon, row.budgetDelta];
  if (stored.every((term, index) => term === terms[index])) return row;
  throw new ConfigurationError(
    `The dataset ${describe(dataset)} is already approved for each ${describe(row.unit)} at ${budgetOf(row)}, ${row.review ? 'with' : 'without'} review. An approval cannot be changed.`,
  );
}

/** The dataset that a release draws on, which must protect the release's unit. */
export function datasetFor(store: Store, { dataset, unit }: About): DatasetRow {
  const row = findDataset(store, dataset);
  if (row.unit === unit) return row;
  throw new ConfigurationError(
    `The budget of ${describe(dataset)} protects each ${describe(row.unit)}, and this release each ${describe(unit)}. Guarantees for different units cannot be added.`,
  );
}

/** Must run in the transaction that writes the entry. */
export function charge(store: Store, about: About, cost: Amount): void {
  const row = datasetFor(store, about);
  const spent = spentOf(row).plus(cost);
  if (!spent.fitsIn(budgetOf(row))) {
    throw new BudgetExceededError(
      `${describe(about.id)} costs ${cost}, but ${describe(row.dataset)} has only ${budgetOf(row).minus(spentOf(row))} remaining of ${budgetOf(row)}. Nothing was charged.`,
    );
  }
  store.run(
    'UPDATE datasets SET spentEpsilon = ?, spentDelta = ?, entries = entries + 1 WHERE dataset = ?',
    String(spent.epsilon),
    String(spent.delta),
    row.dataset,
  );
}
