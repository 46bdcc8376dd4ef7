import { checkNumber } from '../../base/errors';
import type { Curve } from './addon';
import type { Evaluation } from './evaluation';
import {
  type AsyncOverrides,
  type Overrides,
  resolveAsync,
  resolveSettings,
  type Settings,
} from './settings';
import { runAsync, runSync, type Task } from './task';

/** A pessimistic privacy loss distribution: `masses[i]` lies at the loss `lowestLoss + i * step`. */
export interface LossDistribution {
  /** Where the grid begins. */
  readonly lowestLoss: number;
  /** The distance between two points of the grid. */
  readonly step: number;
  /** The probability at each point of the grid. */
  readonly masses: Float64Array;
  /** Includes the cut tails and the allowance for round-off. */
  readonly infinityMass: number;
}

/** A privacy loss distribution for each way in which two datasets can be neighbours. */
export interface Pld {
  /** For removing a record. */
  readonly remove: LossDistribution;
  /** For adding a record. */
  readonly add: LossDistribution;
}

/** The key of the method that binds a process to settings. The package does not export it. */
export const evaluation = Symbol('evaluation');

type Question<T> = (subject: Evaluation) => Task<T>;

const PROBABILITY = { min: 0, max: 1 };

const epsilonAt = (delta: number): Question<number> => {
  checkNumber('delta', delta, PROBABILITY);
  return (subject) => subject.epsilonAt(delta);
};
const deltaAt = (epsilon: number): Question<number> => {
  checkNumber('epsilon', epsilon, { min: 0 });
  return (subject) => subject.deltaAt(epsilon);
};
const betaAt = (alpha: number): Question<number> => {
  checkNumber('alpha', alpha, PROBABILITY);
  return (subject) => subject.betaAt(alpha);
};
const riskAt = (prior: number): Question<number> => {
  checkNumber('prior', prior, PROBABILITY);
  return (subject) => subject.riskAt(prior);
};

/** A copy, so that no caller can reach the cache's masses. */
function publish(curve: Curve): LossDistribution {
  const scale = Math.exp(curve.logScale);
  return {
    lowestLoss: curve.offset * curve.step + curve.shift,
    step: curve.step,
    masses: curve.masses.map((mass) => mass * scale),
    infinityMass: Math.min(1, curve.infinityMass + curve.slack * scale),
  };
}

function* pld(subject: Evaluation): Task<Pld> {
  const [remove, add = remove] = yield* subject.distributions();
  return { remove: publish(remove), add: publish(add) };
}

/** The questions that a process and an accountant both answer. Every answer errs towards less privacy. */
export abstract class Metrics {
  abstract [evaluation](settings: Settings, rough?: boolean): Evaluation;

  /** An ε for which the process is (ε, δ)-differentially private; Infinity if none can be shown. */
  epsilonAt(delta: number, overrides?: Overrides): number {
    return this.#ask('epsilonAt', epsilonAt(delta), overrides);
  }

  /** A δ for which the process is (ε, δ)-differentially private. */
  deltaAt(epsilon: number, overrides?: Overrides): number {
    return this.#ask('deltaAt', deltaAt(epsilon), overrides);
  }

  /** The most by which a membership attack's true positive rate can exceed its false positive rate. */
  advantage(overrides?: Overrides): number {
    return this.#ask('advantage', deltaAt(0), overrides);
  }

  /** The least false negative rate of an attack whose false positive rate is `alpha`. */
  betaAt(alpha: number, overrides?: Overrides): number {
    return this.#ask('betaAt', betaAt(alpha), overrides);
  }

  /** The least probability of error of an attacker whose prior belief in membership is `prior`. */
  riskAt(prior: number, overrides?: Overrides): number {
    return this.#ask('riskAt', riskAt(prior), overrides);
  }

  /** The privacy loss distributions for removing and for adding a record. */
  pld(overrides?: Overrides): Pld {
    return this.#ask('pld', pld, overrides);
  }

  /** The probability that an answer is not a bound: 0 unless Monte Carlo is involved. */
  failureProbability(overrides?: Overrides): number {
    return this[evaluation](resolveSettings('failureProbability', overrides)).failureProbability();
  }

  /** `epsilonAt`, with the work off the main thread. */
  async epsilonAtAsync(delta: number, options?: AsyncOverrides): Promise<number> {
    return this.#askAsync('epsilonAtAsync', epsilonAt(delta), options);
  }

  /** `deltaAt`, with the work off the main thread. */
  async deltaAtAsync(epsilon: number, options?: AsyncOverrides): Promise<number> {
    return this.#askAsync('deltaAtAsync', deltaAt(epsilon), options);
  }

  /** `advantage`, with the work off the main thread. */
  async advantageAsync(options?: AsyncOverrides): Promise<number> {
    return this.#askAsync('advantageAsync', deltaAt(0), options);
  }

  /** `betaAt`, with the work off the main thread. */
  async betaAtAsync(alpha: number, options?: AsyncOverrides): Promise<number> {
    return this.#askAsync('betaAtAsync', betaAt(alpha), options);
  }

  /** `riskAt`, with the work off the main thread. */
  async riskAtAsync(prior: number, options?: AsyncOverrides): Promise<number> {
    return this.#askAsync('riskAtAsync', riskAt(prior), options);
  }

  /** `pld`, with the work off the main thread. */
  async pldAsync(options?: AsyncOverrides): Promise<Pld> {
    return this.#askAsync('pldAsync', pld, options);
  }

  #ask<T>(name: string, question: Question<T>, overrides?: Overrides): T {
    return runSync(question(this[evaluation](resolveSettings(name, overrides))));
  }

  #askAsync<T>(name: string, question: Question<T>, options?: AsyncOverrides): Promise<T> {
    const [settings, control] = resolveAsync(name, options);
    return runAsync(question(this[evaluation](settings)), control);
  }
}
