import { checkInteger, checkOptions } from '../../base/errors';

/** The length of a run, and how often one record can take part in it. */
export interface Participation {
  /** The number of steps in the whole run, over all epochs. */
  steps: number;
  /** The least distance between two steps that use one record. The default, 1, allows any. */
  minSep?: number;
  /** The default is as many as fit: ceil(steps / minSep). */
  maxParticipations?: number;
}

export const MAX_STEPS = 1_000_000;

export function checkSteps(steps: unknown): number {
  return checkInteger('steps', steps, { min: 1, max: MAX_STEPS });
}

/** Fills in the defaults, and lowers `maxParticipations` to what fits in the run. */
export function checkParticipation(owner: string, given: Participation): Required<Participation> {
  checkOptions(owner, given, ['steps', 'minSep', 'maxParticipations']);
  const steps = checkSteps(given.steps);
  const { minSep = 1, maxParticipations = steps } = given;
  checkInteger('minSep', minSep, { min: 1 });
  checkInteger('maxParticipations', maxParticipations, { min: 1 });
  return {
    steps,
    minSep,
    maxParticipations: Math.min(maxParticipations, Math.ceil(steps / minSep)),
  };
}
