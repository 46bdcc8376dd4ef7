import type { ProcessJSON, Settings } from '../accounting';
import type { Charge } from '../ledger/runs';
import type { StrategyName } from '../strategies';
import type { DeclaredList, Total } from './total';
import type { Candidate } from '../planning/pricing';
import type { Clipping } from '../planning/options';
import type { SamplingParameters } from '../planning/schemes';

export const REPORT_VERSION = 1;

/** What a run guarantees and what that rests on. It is plain JSON, and safe to publish. */
export interface Report {
  readonly version: typeof REPORT_VERSION;
  /** Names the run in the totals of later ones. */
  readonly id?: string;
  /** The guarantee of all the planned steps. It holds however and whenever the run was stopped. */
  readonly epsilon: number;
  readonly delta: number;
  /** In words, which runs the figures cover. */
  readonly scope?: string;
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
  /** 'data' is the exact number, which ε does not protect. */
  readonly datasetSizeFrom: 'declared' | 'noisy' | 'data';
  /** The part of ε that paid for a noisy count. */
  readonly countEpsilon?: number;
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
  /** Present on a run that declared a list, or is on one. */
  readonly list?: DeclaredList;
  /** Where the run was charged, and all that the dataset had spent by then. */
  readonly ledger?: Charge['entry'];
  /** This run with those in `privacy.after`, those that shaped its weights, and its schedule. */
  readonly total?: Total;
}
