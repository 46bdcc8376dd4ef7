import { HushgradError } from '../../base/errors';

/** Another rank failed or left, so this one cannot go on. That rank has the cause. */
export class RankError extends HushgradError {
  override readonly name = 'RankError';
  readonly code = 'ERR_RANK';
}

/** The ranks are out of step for good, so the job must end. Users know it as a `RankError`. */
export class BrokenJob extends RankError {}
