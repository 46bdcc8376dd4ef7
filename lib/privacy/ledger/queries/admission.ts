// The order of a release: check the request and the budget, read the rows, and only then charge.
import type { ReleaseDescription, CalibratedRelease, Release } from '../requests';
import { findEntry, type Reservation, reserve } from '../reservation';
import type { Store } from '../store';
import { RowsRefusal } from './cells';
import type { Collected } from './collected';
import { readTable, type Rows } from './table';

const UNDO = new Error('A rehearsal changes nothing.');

/** A release that is calibrated at most once. */
function remembered(release: Release): Release {
  let built: CalibratedRelease | undefined;
  return { ...release, build: () => (built ??= release.build()) };
}

/** Throws what reserving would, and charges nothing. A request that cannot be paid for sees no row. */
export function needsRows(store: Store, about: ReleaseDescription, given: Release): boolean {
  const release = remembered(given);
  // Calibration can take seconds, and is done before the lock is taken.
  if (!findEntry(store, about.id)) release.build();
  let unanswered = true;
  try {
    store.write(() => {
      unanswered = reserve(store, about, release).row.answer === null;
      throw UNDO;
    });
  } catch (error) {
    if (error !== UNDO) throw error;
  }
  return unanswered;
}

/** Reserves a query. `table` holds the rows, unless the id had been answered. */
export function reserveQuery(
  store: Store,
  about: ReleaseDescription,
  given: Release,
  rows: Rows,
): Reservation & { table?: Collected } {
  const release = remembered(given);
  let table: Collected | undefined;
  if (needsRows(store, about, release)) {
    try {
      table = readTable(JSON.parse(release.request), rows);
    } catch (error) {
      // An error from the rows' own code may say anything of the data, so it is not free. The same
      // request finishes the entry at no more cost.
      if (!(error instanceof RowsRefusal)) reserve(store, about, release);
      throw error;
    }
  }
  return { ...reserve(store, about, release), table };
}
