// The file format. A change to it is a new version, with a migration and a fixture.
import type { Cost } from './amounts';

/** "hush", in SQLite's header. It tells a ledger from any other database. */
export const APPLICATION_ID = 0x68757368;
export const SCHEMA_VERSION = 1;

export const STATES = ['scheduled', 'reserved', 'held', 'released', 'rejected'] as const;
export type State = (typeof STATES)[number];

/** Amounts are decimal text, and `spent` is the running sum of the dataset's entries. */
export const SCHEMA = `
CREATE TABLE datasets (
  dataset TEXT PRIMARY KEY,
  unit TEXT NOT NULL,
  review INTEGER NOT NULL,
  budgetEpsilon TEXT NOT NULL,
  budgetDelta TEXT NOT NULL,
  spentEpsilon TEXT NOT NULL,
  spentDelta TEXT NOT NULL,
  entries INTEGER NOT NULL,
  approvedAt TEXT NOT NULL
) STRICT;

CREATE TABLE entries (
  sequence INTEGER PRIMARY KEY,
  id TEXT NOT NULL UNIQUE,
  dataset TEXT NOT NULL REFERENCES datasets,
  unit TEXT NOT NULL,
  version TEXT,
  purpose TEXT NOT NULL,
  kind TEXT NOT NULL CHECK (kind IN ('query', 'mechanism', 'schedule')),
  request TEXT NOT NULL,
  process TEXT NOT NULL,
  noise TEXT,
  epsilon TEXT NOT NULL,
  delta TEXT NOT NULL,
  state TEXT NOT NULL CHECK (state IN (${STATES.map((state) => `'${state}'`).join(', ')})),
  schedule TEXT REFERENCES entries (id),
  run TEXT,
  binding TEXT,
  answer TEXT,
  reviewer TEXT,
  note TEXT,
  reservedAt TEXT NOT NULL,
  answeredAt TEXT,
  reviewedAt TEXT
) STRICT;

CREATE INDEX entriesByDataset ON entries (dataset);
CREATE INDEX entriesByRun ON entries (run) WHERE run IS NOT NULL;

CREATE TRIGGER entriesStay BEFORE DELETE ON entries
BEGIN SELECT RAISE(ABORT, 'an entry is never deleted'); END;

CREATE TRIGGER chargesStay BEFORE UPDATE OF id, dataset, request, noise, epsilon, delta ON entries
BEGIN SELECT RAISE(ABORT, 'a charge is never changed'); END;

CREATE TRIGGER answersStay BEFORE UPDATE OF answer ON entries WHEN OLD.answer IS NOT NULL
BEGIN SELECT RAISE(ABORT, 'an answer is never replaced'); END;

PRAGMA application_id = ${APPLICATION_ID};
PRAGMA user_version = ${SCHEMA_VERSION};
`;

export interface DatasetRow {
  dataset: string;
  unit: string;
  review: 0 | 1;
  budgetEpsilon: string;
  budgetDelta: string;
  spentEpsilon: string;
  spentDelta: string;
  entries: number;
  approvedAt: string;
}

export interface EntryRow extends Record<keyof Cost, string> {
  sequence: number;
  id: string;
  dataset: string;
  unit: string;
  /** Null while the entry is only scheduled. */
  version: string | null;
  purpose: string;
  kind: 'query' | 'mechanism' | 'schedule';
  /** Canonical JSON of what was asked. A second request under this id must equal it. */
  request: string;
  process: string;
  noise: string | null;
  state: State;
  schedule: string | null;
  run: string | null;
  /** A keyed digest that only the training run's checkpoint can reproduce. */
  binding: string | null;
  answer: string | null;
  reviewer: string | null;
  note: string | null;
  reservedAt: string;
  answeredAt: string | null;
  reviewedAt: string | null;
}
