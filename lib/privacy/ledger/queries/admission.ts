// The order of a release: check the request and the budget, read the rows, and only then charge.
import type { About, Built, Subject } from '../requests';
import { findEntry, type Reservation, reserve } from '../reservation';
import type { Store } from '../store';
import { RowsRefusal } from './cells';
import type { Collected } from './collected';
import { readTable, type Rows } from './table';

const UNDO = new Error('A rehearsal changes nothing.');

/** A subject that is calibrated at most once. */
function remembered(subject: Subject): Subject {
  let built: Built | undefined;
  return { ...subject, build: () => (built ??= subject.build()) };
}

/** Throws what reserving would, and charges nothing. A request that cannot be paid for sees no row. */
export function needsRows(store: Store, about: About, given: Subject): boolean {
  const subject = remembered(given);
  // Calibration can take seconds, and is done before the lock is taken.
  if (!findEntry(store, about.id)) subject.build();
  let unanswered = true;
  try {
    store.write(() => {
      unanswered = reserve(store, about, subject).row.answer === null;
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
  about: About,
  given: Subject,
  rows: Rows,
): Reservation & { table?: Collected } {
  const subject = remembered(given);
  let table: Collected | undefined;
  if (needsRows(store, about, subject)) {
    try {
      table = readTable(JSON.parse(subject.request), rows);
    } catch (error) {
      // An error from the rows' own code may say anything of the data, so it is not free. The same
      // request finishes the entry at no more cost.
      if (!(error instanceof RowsRefusal)) reserve(store, about, subject);
      throw error;
    }
  }
  return { ...reserve(store, about, subject), table };
}
