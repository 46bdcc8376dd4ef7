import { HushgradError } from '../errors';

/** Another rank failed or left, so this one cannot go on. That rank has the cause. */
export class RankError extends HushgradError {
  override readonly name = 'RankError';
  readonly code = 'ERR_RANK';
}
