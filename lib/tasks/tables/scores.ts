import { type Schema, type Table, labelOf } from '.';
import type { Score } from '../report-page';
import type { ValidationResult } from '../../training';

/** The last validation score, beside that of the best constant answer on the same public rows. */
export function scoreOf(schema: Schema, table: Table, last: ValidationResult): Score {
  const label = labelOf(schema);
  const rows = table.length;
  const labels = Array.from(
    { length: rows },
    (_, row) => table.get(Int32Array.of(row)).y.values[0],
  );
  if (label.type === 'category') {
    const counts = label.categories.map(() => 0);
    for (const code of labels) counts[code]++;
    return {
      metric: 'accuracy',
      value: last.accuracy!,
      baseline: Math.max(...counts) / rows,
      rows,
    };
  }
  const mean = labels.reduce((sum, code) => sum + code, 0) / rows;
  const variance = labels.reduce((sum, code) => sum + (code - mean) ** 2, 0) / rows;
  const inUnits = (squared: number): number => (Math.sqrt(squared) * (label.max - label.min)) / 2;
  return { metric: 'rmse', value: inUnits(last.loss), baseline: inUnits(variance), rows };
}
