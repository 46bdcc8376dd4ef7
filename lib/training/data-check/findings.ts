/** Rows that have one fault. */
export interface FoundRows {
  /** How many there are. */
  readonly count: number;
  /** The lowest 100 of their numbers, in order. The first row is 0. */
  readonly rows: readonly number[];
}

const MOST_LISTED = 100;

/** Collects rows in any order, each once, in memory that does not grow with them. */
export class Findings {
  private count = 0;
  private rows: number[] = [];

  add(row: number): void {
    this.count++;
    if (this.rows.push(row) > 2 * MOST_LISTED) this.rows = this.lowest();
  }

  result(): FoundRows {
    return { count: this.count, rows: this.lowest() };
  }

  private lowest(): number[] {
    return this.rows.toSorted((a, b) => a - b).slice(0, MOST_LISTED);
  }
}
