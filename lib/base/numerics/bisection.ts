export type Bracket = readonly [low: number, high: number];

export interface BisectionOptions {
  /** The width at which to stop. By default it goes on until no point lies between the ends. */
  readonly tolerance?: number;
  readonly maxHalvings?: number;
  /** Where to cut. The default is the arithmetic mean. */
  readonly midpoint?: (low: number, high: number) => number;
}

const mean = (low: number, high: number): number => (low + high) / 2;

/**
 * Narrows a bracket around the point at which `isBelow` turns from true to false. The given ends are
 * never tested, and an end moves only to a point that tested as on its side. So the caller can take
 * whichever end is safe for it, however early the search stops.
 */
export function bisect(
  isBelow: (point: number) => boolean,
  [low, high]: Bracket,
  { tolerance = 0, maxHalvings = Infinity, midpoint = mean }: BisectionOptions = {},
): Bracket {
  for (let halvings = 0; halvings < maxHalvings && high - low > tolerance; halvings++) {
    const middle = midpoint(low, high);
    if (!(low < middle && middle < high)) break;
    if (isBelow(middle)) low = middle;
    else high = middle;
  }
  return [low, high];
}
