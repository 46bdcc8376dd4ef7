import { checkChoice, checkInteger, checkOptions } from '../../base/errors';

const LAYOUTS = ['replicated', 'sharded', 'independent'] as const;

export interface DistributedOptions {
  /**
   * 'replicated', the default: every rank holds all the data, and takes its share of one sample.
   * 'sharded': each record is on one rank only. 'independent': every rank holds all the data and
   * samples it on its own, which costs more privacy.
   */
  data?: (typeof LAYOUTS)[number];
  /** How many milliseconds this rank waits for another, each time. By default there is no limit. */
  timeout?: number;
}

export function checkDistributed(distributed: DistributedOptions): void {
  checkOptions('distributed', distributed, ['data', 'timeout']);
  checkChoice('distributed.data', distributed.data ?? 'replicated', LAYOUTS);
  if (distributed.timeout !== undefined) {
    const hint = 'It is in milliseconds. Leave it out for no limit.';
    checkInteger('distributed.timeout', distributed.timeout, { min: 1 }, hint);
  }
}
