import { ConfigurationError, checkChoice, checkInteger, checkOptions } from '../../base/errors';
import type { TrainOptions } from '../options';
import type { CheckedPrivacy } from '../../privacy/planning/options';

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

/** Refuses what is not known to be right over several ranks. */
export function checkSupported(options: TrainOptions, privacy: CheckedPrivacy): void {
  const refuse = (what: string, remedy: string): never => {
    throw new ConfigurationError(`Over several ranks, ${what}. ${remedy}`);
  };
  for (const name of ['audit', 'ledger', 'unsafeDeviceDraws'] as const) {
    if (options[name]) refuse(`${name} is not supported`, 'Leave it out, or use one process.');
  }
  const { data = 'replicated' } = options.distributed ?? {};
  const { sampling = { kind: 'poisson' }, strategy } = privacy;
  if (data === 'replicated') return;
  const instead = "Use distributed.data 'replicated'.";
  if ('truncatedBatchSize' in sampling && sampling.truncatedBatchSize !== undefined) {
    refuse('truncatedBatchSize needs one common sample', instead);
  }
  if (data === 'sharded' && options.datasetSize === undefined) {
    refuse("'sharded' data needs datasetSize", 'Give the public size of all the shards together.');
  }
  if (data === 'independent' && (strategy !== undefined || sampling.kind !== 'poisson')) {
    refuse("no accountant covers 'independent' samples but with Poisson DP-SGD", instead);
  }
}
