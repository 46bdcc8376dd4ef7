// What a later run needs of an earlier report.
import { createHash } from 'node:crypto';
import { type ProcessJSON, processFromJSON } from '../accounting';
import {
  ConfigurationError,
  FormatError,
  checkChoice,
  checkInteger,
  checkNumber,
} from '../../base/errors';
import { MAX_RECORDS } from '../planning/request';
import { REPORT_VERSION, type Report } from './report';
import type { Size } from '../planning/size';
import {
  DRAFT_SCHEMA,
  type DeclaredList,
  type Guarantee,
  type Marks,
  type Part,
  type Total,
  worstMarks,
} from './total';

export interface Spent {
  readonly unit: Report['unit'];
  /** The last is that of the report's own run. */
  readonly parts: readonly Part[];
  readonly marks: Marks;
  /** Present if the last part is a declared list, of which `followedBy` are still to come. */
  readonly list?: DeclaredList;
  readonly followedBy: readonly ProcessJSON[];
  readonly size: Size;
  /** The run's entry, if it was charged to a ledger. */
  readonly entry?: { readonly id: string; readonly process: ProcessJSON };
  /** The figures by which a checkpoint's settings know the report. */
  readonly total: Total;
}

const checkedProcess = (json: unknown): ProcessJSON => processFromJSON(json).toJSON();

function checkList<T, U>(name: string, list: readonly T[], check: (item: T) => U): U[] {
  if (Array.isArray(list)) return list.map(check);
  throw new ConfigurationError(`${name} must be a list.`);
}

const checkSize = (size: unknown): number =>
  checkInteger('datasetSize', size, { min: 1, max: MAX_RECORDS });

function checkGuarantee(given: Guarantee & { runs: number }): Guarantee & { runs: number } {
  const { epsilon, delta, runs, failureProbability } = given ?? {};
  // JSON has no Infinity, and writes null in its place.
  const unbounded = epsilon === null || epsilon === Infinity;
  return {
    epsilon: unbounded ? Infinity : checkNumber('epsilon', epsilon, { min: 0 }),
    delta: checkNumber('delta', delta, { min: 0 }),
    runs: checkInteger('runs', runs, { min: 1 }),
    failureProbability: checkNumber('failureProbability', failureProbability, { min: 0 }),
  };
}

function marksOf({ seeded, unsafeStatistics, generator, treatedAsPublic }: Partial<Marks>): Marks {
  return {
    seeded: Boolean(seeded),
    unsafeStatistics: Boolean(unsafeStatistics),
    generator: generator ?? 'ChaCha20',
    treatedAsPublic: checkList('treatedAsPublic', treatedAsPublic ?? [], String),
  };
}

export function spentOf(report: Report): Spent {
  checkChoice('neighbours', report.neighbours, ['add-or-remove']);
  const given: Total = report.total ?? {
    ...report,
    runs: 1,
    method: 'pld',
    failureProbability: report.monteCarlo?.failureProbability ?? 0,
  };
  const whole = checkGuarantee(given);
  const method = checkChoice('method', given.method, ['pld', 'sum']);
  const process = method === 'pld' ? checkedProcess(given.process) : undefined;
  const total = { ...whole, method, process };
  const id = report.id ?? createHash('sha256').update(JSON.stringify(report)).digest('hex');
  const parts = checkList('parts', report.total?.parts ?? [{ ...whole, ids: [id] }], (part) => ({
    ...checkGuarantee(part),
    ids: checkList('ids', part.ids, String),
  }));
  if (parts.length === 0 || parts.some(({ ids }) => ids.length === 0)) {
    throw new ConfigurationError('parts and their ids must not be empty.');
  }

  const followedBy = checkList('followedBy', report.followedBy ?? [], checkedProcess);
  const list = report.list ?? (followedBy.length > 0 && { ...total, datasetSizes: [] });
  const marks = marksOf(report);
  const draft = (report as { tabular?: { draftSchema?: boolean } }).tabular?.draftSchema;
  return {
    unit: checkChoice('unit', report.unit, ['example', 'user']),
    parts,
    marks: worstMarks([
      marksOf(report.total ?? {}),
      marks,
      marksOf({ treatedAsPublic: draft ? [DRAFT_SCHEMA] : [] }),
    ]),
    ...(list && {
      list: {
        process: checkedProcess(list.process),
        delta: checkNumber('list.delta', list.delta, { min: 0 }),
        datasetSizes: checkList('list.datasetSizes', list.datasetSizes, checkSize),
      },
    }),
    followedBy,
    size: {
      datasetSize: checkSize(report.datasetSize),
      from: checkChoice('datasetSizeFrom', report.datasetSizeFrom, ['declared', 'noisy', 'data']),
    },
    entry: report.ledger && {
      id: String(report.ledger.id),
      process: checkedProcess(report.process),
    },
    total,
  };
}

/** Opens a report that may have been stored as JSON. */
export function readReport(report: Report): Spent {
  if (report?.version !== REPORT_VERSION) {
    throw new FormatError(
      `privacy.after must be the report of an earlier run, with version ${REPORT_VERSION}. ` +
        'A later version needs a later hushgrad.',
    );
  }
  try {
    return spentOf(report);
  } catch (cause) {
    if (!(cause instanceof ConfigurationError)) throw cause;
    throw new FormatError(`The report in privacy.after is malformed: ${cause.message}`, { cause });
  }
}
