import { type ProcessJSON, type Settings, processFromJSON } from '../accounting';
import { ConfigurationError, FormatError, checkChoice, checkInteger, checkNumber } from '../errors';
import type { StrategyName } from '../strategies';
import type { Candidate, Choice } from './plan/choice';
import type { Clipping } from './plan/privacy';
import type { Request } from './plan/request';
import type { SamplingParameters } from './plan/schemes';

const VERSION = 1;

/** The guarantee of several runs on the same data, taken together. */
export interface Total {
  readonly epsilon: number;
  readonly delta: number;
  readonly runs: number;
  /** 'pld' where every run was declared before the first began, and otherwise 'sum'. */
  readonly method: 'pld' | 'sum';
  /** The probability that a Monte Carlo bound behind ε is wrong, or 0 where there is none. */
  readonly failureProbability: number;
  /** With 'pld', the composition of the runs. */
  readonly process?: ProcessJSON;
}

/** What a run guarantees and what that rests on. It is plain JSON, and safe to publish. */
export interface Report {
  readonly version: typeof VERSION;
  /** The guarantee of all the planned steps. It holds however and whenever the run was stopped. */
  readonly epsilon: number;
  readonly delta: number;
  readonly unit: 'example' | 'user';
  readonly neighbours: 'add-or-remove';
  readonly mechanism: 'DP-SGD' | 'DP-FTRL';
  readonly strategy?: StrategyName;
  readonly sampling: SamplingParameters;
  readonly clipping: Clipping & { readonly clipNorm?: number | number[] };
  readonly secondMoments: boolean;
  readonly noiseMultiplier: number;
  /** The steps that were taken. */
  readonly steps: number;
  readonly plannedSteps: number;
  readonly stoppedBy?: 'budget' | 'signal';
  /** After a signal, the ε of the steps taken. It holds only if the model did not decide the stop. */
  readonly epsilonSoFar?: number;
  readonly expectedBatchSize: number;
  readonly datasetSize: number;
  readonly datasetSizeFrom: 'declared' | 'data';
  readonly treatedAsPublic: readonly string[];
  /** Present where ε is a Monte Carlo bound, which holds with this confidence. */
  readonly monteCarlo?: { readonly confidence: number; readonly failureProbability: number };
  /** Whether the key came from a seed. Anyone who knows the seed can take the noise out. */
  readonly seeded: boolean;
  /** Whether losses and norms were handed out with no noise. ε does not cover them. */
  readonly unsafeStatistics: boolean;
  /** Present where several ranks made the run. */
  readonly distributed?: { readonly ranks: number; readonly data: string };
  readonly backend: string;
  /** What the backend really ran on: 'CPU', 'GPU', or the GPU's name. */
  readonly device: string;
  /** What drew the noise. With TensorFlow's, ε holds only against someone who cannot predict it. */
  readonly generator: 'ChaCha20' | 'TensorFlow, not cryptographic';
  /** `processFromJSON(process).epsilonAt(delta, accountantSettings)` gives at most `epsilon`. */
  readonly process: ProcessJSON;
  readonly accountantSettings: Settings;
  readonly comparison?: readonly Candidate[];
  /** The runs that have been declared to follow this one, in order. */
  readonly followedBy?: readonly ProcessJSON[];
  /** With `privacy.after`: this run and the earlier ones together. */
  readonly total?: Total;
}

/** What a report says that the plan does not know. */
export interface Circumstances extends Pick<
  Report,
  | 'unit'
  | 'datasetSizeFrom'
  | 'seeded'
  | 'unsafeStatistics'
  | 'distributed'
  | 'backend'
  | 'device'
  | 'generator'
  | 'followedBy'
  | 'total'
> {
  readonly validated: boolean;
  readonly audited?: boolean;
}

function publicValues(sampling: SamplingParameters, given: Circumstances): string[] {
  const exactSize = given.datasetSizeFrom === 'data' || 'truncatedBatchSize' in sampling;
  return [
    exactSize ? `the exact number of ${given.unit}s in the data` : 'the declared datasetSize',
    'the architecture, the initial weights and the shape of a row',
    'the hyperparameters and how they were chosen',
    ...(given.validated ? ['the validation data'] : []),
    ...(given.audited ? ["which records are canaries, and all of the audit's results"] : []),
  ];
}

/** `value` without its undefined fields, so that it equals its own JSON. */
function defined<T extends object>(value: T): T {
  return Object.fromEntries(Object.entries(value).filter(([, field]) => field !== undefined)) as T;
}

export function makeReport(
  { privacy, datasetSize }: Request,
  choice: Choice,
  circumstances: Circumstances,
  outcome: Pick<Report, 'steps' | 'epsilonSoFar'>,
): Report {
  const { sampling, failureProbability } = choice;
  const { clipNorm } = privacy;
  const cutByBudget = choice.steps < choice.requestedSteps ? 'budget' : undefined;
  return defined<Report>({
    version: VERSION,
    epsilon: choice.epsilon,
    delta: choice.delta,
    unit: circumstances.unit,
    neighbours: 'add-or-remove',
    mechanism: choice.strategy ? 'DP-FTRL' : 'DP-SGD',
    strategy: choice.strategy,
    sampling,
    clipping: defined({
      ...privacy.clipping,
      clipNorm: typeof clipNorm === 'object' ? clipNorm.map((group) => group.clipNorm) : clipNorm,
    }),
    secondMoments: privacy.secondMoments,
    noiseMultiplier: choice.noiseMultiplier,
    steps: outcome.steps,
    plannedSteps: choice.steps,
    stoppedBy: outcome.steps < choice.steps ? 'signal' : cutByBudget,
    epsilonSoFar: outcome.epsilonSoFar,
    expectedBatchSize: choice.expectedBatchSize,
    datasetSize,
    datasetSizeFrom: circumstances.datasetSizeFrom,
    treatedAsPublic: publicValues(sampling, circumstances),
    monteCarlo:
      failureProbability > 0
        ? { confidence: 1 - failureProbability, failureProbability }
        : undefined,
    seeded: circumstances.seeded,
    unsafeStatistics: circumstances.unsafeStatistics,
    distributed: circumstances.distributed,
    backend: circumstances.backend,
    device: circumstances.device,
    generator: circumstances.generator,
    process: choice.process,
    accountantSettings: choice.accountantSettings,
    comparison: choice.comparison,
    followedBy: circumstances.followedBy,
    total: circumstances.total,
  });
}

/** What a later run needs of an earlier report. */
export interface Spent extends Pick<Report, 'unit'> {
  readonly total: Total;
  readonly followedBy: readonly ProcessJSON[];
}

function spentOf(report: Report): Spent {
  checkChoice('neighbours', report.neighbours, ['add-or-remove']);
  const { epsilon, delta, runs, method, failureProbability, process } = report.total ?? {
    ...report,
    runs: 1,
    method: 'pld',
    failureProbability: report.monteCarlo?.failureProbability ?? 0,
  };
  const probability = { min: 0 };
  // JSON has no Infinity, and writes null in its place.
  const unbounded = epsilon === null || epsilon === Infinity;
  const total: Total = {
    epsilon: unbounded ? Infinity : checkNumber('epsilon', epsilon, { min: 0 }),
    delta: checkNumber('delta', delta, probability),
    runs: checkInteger('runs', runs, { min: 1 }),
    method: checkChoice('method', method, ['pld', 'sum']),
    failureProbability: checkNumber('failureProbability', failureProbability, probability),
    process: method === 'pld' ? processFromJSON(process).toJSON() : undefined,
  };
  return {
    unit: checkChoice('unit', report.unit, ['example', 'user']),
    total,
    followedBy: Array.from(report.followedBy ?? [], (next) => processFromJSON(next).toJSON()),
  };
}

/** Opens a report that may have been stored as JSON. */
export function readReport(report: Report): Spent {
  if (report?.version !== VERSION) {
    throw new FormatError(
      `privacy.after must be the report of an earlier run, with version ${VERSION}. ` +
        'A later version needs a later hushgrad.',
    );
  }
  try {
    return spentOf(report);
  } catch (cause) {
    if (!(cause instanceof ConfigurationError)) throw cause;
    throw new FormatError(`The report in privacy.after is malformed: ${cause.message}`, { cause });
  }
}
