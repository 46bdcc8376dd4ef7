// A source may have fields of its own, so an unknown one is no error. But a misspelt `userIds` would
// silently protect examples in place of users.
import { foldHeader } from '../../base/csv/names';
import { ConfigurationError, describe } from '../../base/errors';

/** Whether at most one letter was added, dropped, changed or swapped with the next. */
function withinOneSlip(a: string, b: string): boolean {
  let same = 0;
  while (same < a.length && a[same] === b[same]) same++;
  const [x, y] = [a.slice(same), b.slice(same)];
  const swapped = x.charAt(1) + x.charAt(0) + x.slice(2);
  return x.slice(1) === y || x === y.slice(1) || x.slice(1) === y.slice(1) || swapped === y;
}

function isNearMiss(name: string): boolean {
  const folded = foldHeader(name);
  return name !== 'userIds' && (withinOneSlip(folded, 'userids') || folded === 'usersid');
}

export function checkUserIdsSpelling(owner: string, data: object): void {
  if ((data as { userIds?: unknown }).userIds !== undefined) return;
  // A class keeps its getters and methods on its prototypes.
  for (let holder = data; holder !== null; holder = Object.getPrototypeOf(holder)) {
    const name = Object.getOwnPropertyNames(holder).find(isNearMiss);
    if (name === undefined) continue;
    throw new ConfigurationError(
      `${owner} has ${describe(name)} and no userIds, so the run would protect examples and not ` +
        'users. Name it userIds, with one id for each row. If it means something else, rename it.',
    );
  }
}
