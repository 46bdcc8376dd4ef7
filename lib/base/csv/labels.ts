import { fold } from './names';
import { type DecimalMark, numberIn } from './numbers';

/**
 * Finds a cell's place in a public list of categories or groups, from that cell alone: as it is
 * written, or else in any case and spacing, or else as a number.
 */
export function labelFinder(
  labels: readonly string[],
  mark: DecimalMark,
): (cell: string) => number | undefined {
  const exact = new Map(labels.map((label, place) => [label, place]));
  const folded = new Map(labels.map((label, place) => [fold(label), place]));
  // A spreadsheet may write the category 1 as 1.0, or 01 as 1.
  const numeric = new Map<number | undefined, number>();
  labels.forEach((label, place) => {
    // Longer integers would round onto their neighbours.
    const isExact = Math.abs(Number(label)) <= Number.MAX_SAFE_INTEGER;
    if (isExact && numberIn(label, 'point') !== undefined) numeric.set(Number(label), place);
  });
  return (cell) => exact.get(cell) ?? folded.get(fold(cell)) ?? numeric.get(numberIn(cell, mark));
}
