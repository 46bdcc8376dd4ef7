import { z } from 'zod';
import { type Overrides, processFromJSON } from '../accounting';
import { FormatError } from '../errors';

/** The same bound can differ in its last digits between processors. */
const TOLERANCE = 1e-9;

const claim = z.looseObject({
  // JSON writes an infinite ε as null.
  epsilon: z.number().min(0).nullable(),
  delta: z.number().min(0),
  process: z.unknown().optional(),
});

const reportShape = claim.extend({
  version: z.literal(1),
  process: z.looseObject({}),
  accountantSettings: z.looseObject({}).optional(),
  monteCarlo: z.looseObject({ failureProbability: z.number() }).optional(),
  noiseMultiplier: z.number().optional(),
  steps: z.number().optional(),
  plannedSteps: z.number().optional(),
  sampling: z.looseObject({ kind: z.string() }).optional(),
  seeded: z.boolean().optional(),
  unsafeStatistics: z.boolean().optional(),
  tabular: z.looseObject({ draftSchema: z.boolean() }).optional(),
  total: claim.extend({ failureProbability: z.number() }).optional(),
});
type StoredReport = z.infer<typeof reportShape>;

export interface Verification {
  readonly verified: boolean;
  readonly claimed: number;
  readonly recomputed: number;
  readonly delta: number;
  /** Why the report does not hold. */
  readonly faults: string[];
  /** What the report itself admits, that no ε covers. */
  readonly warnings: string[];
}

/** Every number under the name `field`, at any depth. */
function valuesOf(data: unknown, field: string): number[] {
  if (typeof data !== 'object' || data === null) return [];
  return Object.entries(data).flatMap(([name, value]) =>
    name === field && typeof value === 'number' ? [value] : valuesOf(value, field),
  );
}

/** A sound ε for some other run proves nothing, so the stated settings must be the process's. */
function mismatches(report: StoredReport): string[] {
  const { process, noiseMultiplier, sampling, steps = 0, plannedSteps = 0 } = report;
  const stated = Object.entries({ noiseMultiplier, ...sampling });
  const faults = stated.flatMap(([field, value]) => {
    const priced = valuesOf(process, field);
    const differs = typeof value === 'number' && priced.some((other) => other !== value);
    return differs ? [`it states ${field} ${value}, but its process has ${priced[0]}`] : [];
  });
  if (noiseMultiplier && valuesOf(process, 'noiseMultiplier').length === 0) {
    faults.push('it states a noiseMultiplier, but its process has none');
  }
  const horizons = ['count', 'steps', 't'].flatMap((field) => valuesOf(process, field));
  const [taken, paid] = [Math.max(steps, plannedSteps), Math.max(1, ...horizons)];
  if (taken > paid) faults.push(`it states ${taken} steps, but its process covers ${paid}`);
  return faults;
}

export function verifyReport(json: unknown, source: string): Verification {
  const { data: report, error } = reportShape.safeParse(json);
  if (error) {
    const [{ path, message }] = error.issues;
    throw new FormatError(`${source} is not a version 1 report: ${path.join('.')}: ${message}.`);
  }
  const settings = report.accountantSettings as Overrides | undefined;
  const faults: string[] = [];
  function check(what: string, given: z.infer<typeof claim>, failureProbability = 0): number {
    const process = processFromJSON(given.process);
    const epsilon = process.epsilonAt(given.delta, settings);
    if (epsilon > (given.epsilon ?? Infinity) * (1 + TOLERANCE)) {
      faults.push(`it claims ${what} = ${given.epsilon}, but its process gives ${epsilon}`);
    }
    if (process.failureProbability(settings) > failureProbability * (1 + TOLERANCE)) {
      faults.push(`its Monte Carlo bound on ${what} has less confidence than it states`);
    }
    return epsilon;
  }

  const { total, delta } = report;
  const claimed = report.epsilon ?? Infinity;
  const recomputed = check('ε', report, report.monteCarlo?.failureProbability);
  faults.push(...mismatches(report));
  if (total?.process) check('a total ε', total, total.failureProbability);
  else if (total && ((total.epsilon ?? Infinity) < claimed || total.delta < delta)) {
    faults.push('its total over several runs is below the cost of this run alone');
  }
  const warnings = [
    claimed === Infinity && 'The run had no noise, and guarantees nothing.',
    report.seeded && 'The run was seeded: whoever knows the seed can remove the noise.',
    report.unsafeStatistics && 'The run gave out statistics that ε does not cover.',
    report.tabular?.draftSchema && 'The schema was an unreviewed draft, which ε does not cover.',
    total && !total.process && "The total is a sum: verify the earlier runs' reports too.",
  ].filter((warning) => typeof warning === 'string');
  return { verified: faults.length === 0, claimed, recomputed, delta, faults, warnings };
}
