import { AccountingError } from '../../base/errors';
import type { Budget } from '../budget/budget';
import { addon, composition, type Curve, type Curves, type Grid, gridOf } from './addon';
import { digest, type Memo, remember } from './cache';
import { basicBound, gaussianMu, mergeGaussians } from './closed-forms';
import { keyOf, mergeTerms } from './history';
import type { Query } from './kind';
import { kindOf } from './kinds';
import type { MechanismUse } from './mechanism';
import type { Term } from './process-data';
import type { Settings } from './settings';
import { perform, type Task } from './task';

/** The share of δ that round-off and cut tails may take before a sharper method is tried. */
const NEGLIGIBLE = 1e-3;
/** About what one step adds to the round-off allowance of an untilted composition. */
const ROUND_OFF_PER_STEP = 1e-13;
const LEAST_LOG_TAIL = -500;
/** Enough to follow a δ far below any in use. */
const TAIL_ROUNDS = 6;

/** Applies `rewrite` until nothing is left to rewrite. */
function expand(terms: readonly Term[]): Term[] {
  return terms.flatMap((term) => {
    const parts = kindOf(term.process).rewrite?.(term.process);
    if (!parts) return term;
    return expand(parts.map(({ process, count }) => ({ process, count: count * term.count })));
  });
}

/** The part of a curve's δ(ε) that is allowance for error, not computed mass. */
function slackAt({ slack, logScale, tilt, maxLoss }: Curve, epsilon: number): number {
  if (epsilon === Infinity) return slack;
  return epsilon > maxLoss ? 0 : slack * Math.exp(logScale - tilt * epsilon);
}

/** The metrics of one process under one set of settings. Arguments are already checked. */
export class Evaluation {
  /** Sorted, so that the order of composition cannot change even the last bit. */
  private readonly terms: readonly Term[];
  private readonly steps: number;
  private readonly key: string;

  /** `rough` trades about 0.1% of tightness for speed; the results are still upper bounds. */
  constructor(
    terms: readonly Term[],
    private readonly settings: Settings,
    private readonly memo?: Memo,
    private readonly rough = false,
  ) {
    this.terms = mergeTerms(expand(terms)).sort((a, b) =>
      keyOf(a.process) < keyOf(b.process) ? -1 : 1,
    );
    this.steps = this.terms.reduce((sum, { count }) => sum + count, 0);
    this.key = digest([this.terms, settings, rough]);
  }

  /** By the union bound. Runs of one process share one estimate, so it counts once. */
  failureProbability(): number {
    const estimates = this.terms.filter(({ process }) => kindOf(process).monteCarlo?.(process));
    return Math.min(1, estimates.length * this.settings.mcFailureProbability);
  }

  epsilonAt(delta: number): Task<number> {
    return this.answer({ metric: 'epsilon', delta }, () => this.composedEpsilon(delta));
  }

  deltaAt(epsilon: number): Task<number> {
    return this.answer({ metric: 'delta', epsilon }, () => this.composedDelta(epsilon));
  }

  *betaAt(alpha: number): Task<number> {
    const uses = yield* this.uses();
    const mu = gaussianMu(uses);
    if (mu !== undefined) return addon().gaussianBeta(mu, alpha);
    return addon().betaAt(yield* this.curves(uses), alpha);
  }

  *riskAt(prior: number): Task<number> {
    if (prior === 0 || prior === 1) return 0;
    const delta = yield* this.deltaAt(Math.abs(Math.log(prior / (1 - prior))));
    return Math.min(prior, 1 - prior) * (1 - delta);
  }

  /** The metric that the budget limits. */
  measure(budget: Budget): Task<number> {
    switch (budget.metric) {
      case 'epsilon':
        return this.epsilonAt(budget.delta);
      case 'delta':
        return this.deltaAt(budget.epsilon);
      case 'advantage':
        return this.deltaAt(0);
      case 'beta':
        return this.betaAt(budget.alpha);
      case 'risk':
        return this.riskAt(budget.prior);
    }
  }

  /** The untilted distributions. */
  *distributions(): Task<Curves> {
    return yield* this.curves(yield* this.uses());
  }

  private answer(query: Query, composed: () => Task<number>): Task<number> {
    const lone = this.steps === 1 ? this.terms[0].process : undefined;
    return remember(
      [this.key, query],
      () => (lone && kindOf(lone).answer?.(lone, query, this.settings)) ?? composed(),
      this.memo,
    );
  }

  private *uses(delta?: number): Task<MechanismUse[]> {
    const share = delta === undefined ? undefined : delta / this.steps;
    const uses: MechanismUse[] = [];
    for (const { process, count } of this.terms) {
      const kind = kindOf(process);
      const supply = kind.supply?.(process, this.settings, share);
      if (supply) {
        const pair = yield* remember([process, this.settings, share], () => supply, this.memo);
        uses.push({ mechanism: { type: 'masses', remove: pair.remove, add: pair.add }, count });
      } else if (kind.lower) {
        uses.push(...kind.lower(process).map((use) => ({ ...use, count: use.count * count })));
      } else {
        throw new AccountingError(`This ${process.kind} process has no loss distribution.`);
      }
    }
    return mergeGaussians(uses);
  }

  /** `delta` must be the one that `uses` was made for, since supplied masses depend on it. */
  private curves(uses: MechanismUse[], changes: Partial<Grid> = {}, delta?: number): Task<Curves> {
    const grid: Grid = {
      ...gridOf(this.settings),
      ...(this.rough && { mode: 'rough' }),
      ...changes,
    };
    const supplied = uses.some(({ mechanism }) => mechanism.type === 'masses');
    const inputs = [this.key, grid, supplied ? delta : undefined];
    return remember(inputs, () => perform(composition(uses, grid)), this.memo);
  }

  private *composedEpsilon(delta: number): Task<number> {
    if (delta === 1) return 0;
    const uses = yield* this.uses(delta);
    const mu = gaussianMu(uses);
    if (mu !== undefined) return addon().gaussianEpsilon(mu, delta);
    const basic = basicBound(uses);
    let best = basic.delta <= delta ? basic.epsilon : Infinity;
    if (delta === 0) return best;

    const { logMassTruncationBound } = this.settings;
    const logTail = Math.min(logMassTruncationBound, logTailFor(uses, NEGLIGIBLE * delta));
    const expectedSlack = countOf(uses) * ROUND_OFF_PER_STEP + this.settings.tailMassTruncation;
    const focuses: (() => Partial<Grid>)[] = [
      () => ({}),
      () => ({ focusDelta: delta }),
      () => ({ focusEpsilon: best, logTail: logTailFor(uses, delta) }),
      () => ({ focusEpsilon: best, logTail: logTailFor(uses, 100 * delta) }),
    ];
    // Each attempt bounds each direction, so the least is kept for each. The first nearly always
    // settles it.
    const least: { epsilon: number; curve: Curve }[] = [];
    for (const focus of focuses.slice(expectedSlack > NEGLIGIBLE * delta ? 1 : 0)) {
      const curves = yield* this.curves(uses, { logTail, ...focus() }, delta);
      curves.forEach((curve, direction) => {
        const epsilon = addon().epsilonAt(curve, delta);
        if (!(least[direction]?.epsilon < epsilon)) least[direction] = { epsilon, curve };
      });
      const { epsilon, curve } = least.reduce((a, b) => (b.epsilon > a.epsilon ? b : a));
      best = Math.min(best, epsilon);
      const hopeless = curve.infinityMass > delta;
      if (best === 0 || hopeless || slackAt(curve, epsilon) <= NEGLIGIBLE * delta) break;
    }
    return best;
  }

  private *composedDelta(epsilon: number): Task<number> {
    const uses = yield* this.uses();
    const mu = gaussianMu(uses);
    if (mu !== undefined) return addon().gaussianDelta(mu, epsilon);
    const basic = basicBound(uses);
    if (basic.epsilon <= epsilon) return basic.delta;

    const deltaOf = (curves: Curves): number =>
      Math.max(...curves.map((curve) => addon().deltaAt(curve, epsilon)));
    let best = Infinity;
    /** Lowers `best`, and returns how much of this attempt's δ was round-off and cut tails. */
    const weigh = (curves: Curves, logTail: number): { slack: number; cut: number } => {
      best = Math.min(best, deltaOf(curves));
      // The mass at infinity also holds what is truly there, so `cut` is the lesser of two bounds.
      const infinite = Math.max(...curves.map(({ infinityMass }) => infinityMass));
      return {
        slack: Math.max(...curves.map((curve) => slackAt(curve, epsilon))),
        cut: Math.min(countOf(uses) * Math.exp(logTail), infinite),
      };
    };
    let charges = weigh(yield* this.curves(uses), this.settings.logMassTruncationBound);

    // δ is not known beforehand, so each round cuts the tails to suit the best bound so far.
    let [depth, previous] = [NEGLIGIBLE, Infinity];
    for (let round = 0; round < TAIL_ROUNDS; round++) {
      if (charges.slack + charges.cut <= NEGLIGIBLE * best) break;
      if (charges.cut > charges.slack) depth = Math.min(depth ** 2, NEGLIGIBLE);
      else if (best > previous / 2 && depth === 1) break;
      else if (round > 0) depth = 1;
      previous = best;
      const logTail = logTailFor(uses, depth * best);
      charges = weigh(yield* this.curves(uses, { logTail, focusEpsilon: epsilon }), logTail);
    }
    return best;
  }
}

/**
 * A cut for the tails of one step at which all the steps together lose at most `mass`, and usually
 * a thousand times less. Deeper is not always better: a far tail limits what a tilt can gain.
 */
function logTailFor(uses: readonly MechanismUse[], mass: number): number {
  return Math.max(LEAST_LOG_TAIL, Math.min(-10, Math.floor(Math.log(mass / countOf(uses)))));
}

function countOf(uses: readonly MechanismUse[]): number {
  return uses.reduce((sum, { count }) => sum + count, 0);
}
