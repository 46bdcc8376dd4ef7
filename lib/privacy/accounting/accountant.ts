import { checkOptions } from '../../base/errors';
import { type Budget, checkBudget, isWithin } from '../budget/budget';
import type { Evaluation } from './evaluation';
import { evaluation, Metrics } from './metrics';
import { checkProcess, compose, type DpProcess, processFromJSON } from './process';
import type { ProcessData } from './process-data';
import { resolveSettings, type Settings } from './settings';
import { openStored, VERSION } from './stored';
import { runSync } from './task';

/** An accountant as it is stored. `Accountant.fromJSON` reads it. */
export interface AccountantJSON {
  readonly version: typeof VERSION;
  /** All that has been spent. */
  readonly process: ProcessData;
  /** It is null where the accountant has none. */
  readonly budget: Budget | null;
}

/** What has been spent so far, beside an optional budget. `compose` returns a new accountant. */
export class Accountant extends Metrics {
  /** The limit that `budgetExceeded` tests. */
  readonly budget: Budget | undefined;
  /** All that has been spent, as one process. */
  readonly process: DpProcess;

  /** By default it has no budget, and has spent nothing. */
  constructor(options: { budget?: Budget; process?: DpProcess } = {}) {
    super();
    checkOptions('Accountant', options, ['budget', 'process']);
    const { budget, process = compose() } = options;
    this.budget = budget === undefined ? undefined : checkBudget(budget);
    this.process = checkProcess('Accountant', process);
    Object.freeze(this);
  }

  /** The inverse of `toJSON()`. It also takes the JSON as text. */
  static fromJSON(json: unknown): Accountant {
    return openStored('accountant', json, ['process', 'budget'], ({ version, process, budget }) => {
      return new Accountant({
        // "No budget" is stored as null, so that a budget lost from the file is noticed.
        budget: budget === null ? undefined : checkBudget(budget),
        process: processFromJSON({ version, process }),
      });
    });
  }

  /** A new accountant that has also spent `processes`. It does not test the budget. */
  compose(...processes: DpProcess[]): Accountant {
    return new Accountant({ budget: this.budget, process: this.process.compose(...processes) });
  }

  /** Ask this of `accountant.compose(next)` before releasing `next`. False if there is no budget. */
  get budgetExceeded(): boolean {
    if (!this.budget) return false;
    const subject = this[evaluation](resolveSettings('budgetExceeded'));
    return !isWithin(this.budget, runSync(subject.measure(this.budget)));
  }

  /** The spending and the budget as plain data, for `Accountant.fromJSON`. */
  toJSON(): AccountantJSON {
    return { version: VERSION, process: this.process.data, budget: this.budget ?? null };
  }

  [evaluation](settings: Settings, rough?: boolean): Evaluation {
    return this.process[evaluation](settings, rough);
  }
}
