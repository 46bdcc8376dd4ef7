import { type AccountingError, CalibrationError } from '../../base/errors';
import { type Budget, isFloor, isWithin, limitOf } from '../budget/budget';
import type { Task } from './task';

/** The budget's metric at one value of the parameter. */
export interface Probe {
  readonly param: number;
  readonly value: number;
  /** Why there is no real value, if the accountant refused. */
  readonly refusal?: AccountingError;
}

type Ends = readonly [Probe, Probe];
type Evaluate = (param: number) => Task<Probe>;

interface SearchOptions {
  readonly integer: boolean;
  readonly tolerance: number;
  readonly maxIterations: number;
  /** Choose points without looking at the metric's values, as Monte Carlo estimates require. */
  readonly bisect?: boolean;
}

/** By how much, relatively and absolutely, a probe may stray from monotone through discretisation. */
const NOISE = { relative: 0.02, absolute: 1e-9 };
/** The secant steps that `near` takes before it gives up on a good start. */
const LOCAL_STEPS = 8;

/**
 * A root finder that returns only points it has evaluated and found within the budget. It does not
 * use `bisect`, which sees only a side: a probe here can take seconds and run off the main thread,
 * and its value picks the next point, ends the search, and shows a metric that is not monotone.
 */
export class Search {
  /** Of log metric against position, between the last two probes. */
  slope = NaN;
  private iterations = 0;
  private logarithmic = false;

  constructor(
    private readonly budget: Budget,
    private readonly options: SearchOptions,
  ) {}

  /** Whether the search could end on this probe. */
  mayReturn(probe: Probe): boolean {
    return this.options.integer ? this.isSafe(probe) : this.isClose(probe);
  }

  /** Narrows a bracket with one safe and one unsafe end. */
  *between(ends: Ends, evaluate: Evaluate): Task<Probe> {
    this.checkEnds(ends);
    this.logarithmic = ends[0].param > 0;
    let [safe, unsafe] = this.isSafe(ends[0]) ? ends : [ends[1], ends[0]];
    let [previous, latest] = [unsafe, safe];
    const widths: number[] = [];
    for (;;) {
      this.slope = this.slopeBetween(previous, latest);
      if (this.isDone(safe, unsafe)) return safe;
      const [a, b] = [this.position(safe.param), this.position(unsafe.param)];
      widths.push(Math.abs(a - b));
      // A secant step is taken only while the bracket keeps halving, which bounds the worst case.
      const stalled = widths.at(-1)! > (widths.at(-4) ?? Infinity) / 2;
      const secant = this.options.bisect || stalled ? NaN : this.secantFrom(latest);
      const position = (secant - a) * (secant - b) < 0 ? secant : a / 2 + b / 2;
      const param = this.paramAt(position, safe.param, unsafe.param);
      if (param === safe.param || param === unsafe.param) {
        const seen = this.spell([safe, unsafe]);
        this.fail(
          `it jumps across the tolerance (${seen}). Raise tolerance, or pass integer: true`,
          ends,
        );
      }
      if (this.iterations++ >= this.options.maxIterations) {
        const seen = this.spell([safe, unsafe]);
        this.fail(
          `it did not converge in ${this.options.maxIterations} iterations (last ${seen}). Raise maxIterations or tolerance`,
          ends,
        );
      }
      [previous, latest] = [latest, yield* evaluate(param)];
      this.checkMonotone(latest, [safe, unsafe], ends);
      if (this.isSafe(latest)) safe = latest;
      else unsafe = latest;
    }
  }

  /** Takes secant steps from a good guess. Returns undefined if they do not settle it. */
  *near(start: number, slope: number, ends: Ends, evaluate: Evaluate): Task<Probe | undefined> {
    this.logarithmic = ends[0].param > 0;
    this.slope = slope;
    const towardsUnsafe = this.isSafe(ends[0]) ? 1 : -1;
    let [safe, unsafe, previous]: (Probe | undefined)[] = [];
    let param = start;
    for (let step = 0; step < LOCAL_STEPS; step++) {
      if (!(param >= ends[0].param && param <= ends[1].param) || param === previous?.param) break;
      if (this.iterations++ >= this.options.maxIterations) break;
      const latest: Probe = yield* evaluate(param);
      if (this.isSafe(latest)) safe = latest;
      else unsafe = latest;
      if (safe && this.isDone(safe, unsafe)) return safe;
      if (previous) this.slope = this.slopeBetween(previous, latest);
      previous = latest;
      const next = this.fromPosition(this.secantFrom(latest));
      if (!this.options.integer) param = next;
      else if (Math.round(next) !== param) param = Math.round(next);
      else param += this.isSafe(latest) ? towardsUnsafe : -towardsUnsafe;
    }
    return undefined;
  }

  private isSafe({ value, refusal }: Probe): boolean {
    return !refusal && isWithin(this.budget, value);
  }

  private isClose(probe: Probe): boolean {
    const limit = limitOf(this.budget);
    return this.isSafe(probe) && Math.abs(probe.value - limit) <= this.options.tolerance * limit;
  }

  private isDone(safe: Probe, unsafe: Probe | undefined): boolean {
    const gap = Math.abs(safe.param - (unsafe?.param ?? Infinity));
    if (this.options.integer) return gap === 1;
    // A limit of 0 is met exactly over a whole interval, so the tolerance applies to its edge.
    if (limitOf(this.budget) === 0) return gap <= this.options.tolerance * Math.abs(safe.param);
    return this.isClose(safe);
  }

  private position(param: number): number {
    return this.logarithmic ? Math.log(param) : param;
  }

  private fromPosition(position: number): number {
    return this.logarithmic ? Math.exp(position) : position;
  }

  private paramAt(position: number, a: number, b: number): number {
    const param = this.fromPosition(position);
    const [low, high] = [Math.min(a, b), Math.max(a, b)];
    if (this.options.integer) return Math.min(Math.max(Math.round(param), low + 1), high - 1);
    return Math.min(Math.max(param, low), high);
  }

  private slopeBetween(a: Probe, b: Probe): number {
    return Math.log(b.value / a.value) / (this.position(b.param) - this.position(a.param));
  }

  /** Aims at the middle of the tolerance, so that a small miss to either side still ends the search. */
  private secantFrom({ param, value }: Probe): number {
    const margin = this.options.integer ? 0 : this.options.tolerance / 2;
    const aim = limitOf(this.budget) * (isFloor(this.budget) ? 1 + margin : 1 - margin);
    return this.position(param) + Math.log(aim / value) / this.slope;
  }

  private checkEnds(ends: Ends): void {
    const safeEnds = ends.filter((end) => this.isSafe(end)).length;
    if (safeEnds === 1) return;
    const verdict =
      safeEnds === 2
        ? 'both ends are already within the budget. Widen the range, or use an end as it is'
        : 'neither end is within the budget. Widen the range or relax the budget';
    this.fail(ends[0].value === ends[1].value ? `it is flat, and ${verdict}` : verdict, ends);
  }

  private checkMonotone(probe: Probe, bracket: Ends, ends: Ends): void {
    if (probe.refusal) return;
    // Estimates are noisy, so they are held only to the range of the two ends.
    const values = (this.options.bisect ? ends : bracket).map(({ value }) => value);
    const low = Math.min(...values) * (1 - NOISE.relative) - NOISE.absolute;
    const high = Math.max(...values) * (1 + NOISE.relative) + NOISE.absolute;
    if (probe.value >= low && probe.value <= high) return;
    const seen = this.spell([bracket[0], probe, bracket[1]]);
    this.fail(`it is not monotone (${seen}). Search a range where it is`, ends);
  }

  private spell(probes: readonly Probe[]): string {
    const word = ({ param, value, refusal }: Probe): string =>
      `${refusal ? `no bound (${refusal.message})` : value} at ${param}`;
    return probes.map(word).join(', ');
  }

  private fail(reason: string, ends: Ends): never {
    const { metric } = this.budget;
    const goal = `${metric} ${isFloor(this.budget) ? '≥' : '≤'} ${limitOf(this.budget)}`;
    throw new CalibrationError(
      `Cannot calibrate to ${goal}: ${reason}. At the ends, ${metric} is ${this.spell(ends)}.`,
    );
  }
}
