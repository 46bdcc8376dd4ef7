import { checkOptions } from '../../base/errors';
import { type Budget, checkBudget, isWithin } from '../budget/budget';
import type { Evaluation } from './evaluation';
import { evaluation, Metrics } from './metrics';
import { checkProcess, compose, type DpProcess, processFromJSON } from './process';
import type { ProcessData } from './process-data';
import { resolveSettings, type Settings } from './settings';
import { openStored, VERSION } from './stored';
import { runSync } from './task';

export interface AccountantJSON {
  readonly version: typeof VERSION;
  readonly process: ProcessData;
  readonly budget: Budget | null;
}

/** What has been spent so far, beside an optional budget. `compose` returns a new accountant. */
export class Accountant extends Metrics {
  readonly budget: Budget | undefined;
  readonly process: DpProcess;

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

  compose(...processes: DpProcess[]): Accountant {
    return new Accountant({ budget: this.budget, process: this.process.compose(...processes) });
  }

  /** Ask this of `accountant.compose(next)` before releasing `next`. False if there is no budget. */
  get budgetExceeded(): boolean {
    if (!this.budget) return false;
    const subject = this[evaluation](resolveSettings('budgetExceeded'));
    return !isWithin(this.budget, runSync(subject.measure(this.budget)));
  }

  toJSON(): AccountantJSON {
    return { version: VERSION, process: this.process.data, budget: this.budget ?? null };
  }

  [evaluation](settings: Settings, rough?: boolean): Evaluation {
    return this.process[evaluation](settings, rough);
  }
}
