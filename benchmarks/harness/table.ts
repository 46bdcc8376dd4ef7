import type { Row } from './contest';
import type { Suite } from './suite';

export function threeDigits(value: number): string {
  return value >= 100 ? value.toFixed(0) : value.toPrecision(3);
}

/** The rows as a Markdown table, ready for the docs. */
export function table({ valueName }: Suite, rows: readonly Row[]): string {
  const heading = ['workload', 'contestant', 'median ms', 'ratio', 'peak MB'];
  if (valueName) heading.push(valueName);
  const body = rows.map((row, i) =>
    [
      row.workload === rows[i - 1]?.workload ? '' : row.workload,
      row.contestant,
      row.medianMillis === undefined ? 'failed' : threeDigits(row.medianMillis),
      row.ratio ? `${threeDigits(row.ratio)}×` : '',
      row.peakBytes ? (row.peakBytes / 2 ** 20).toFixed(0) : '',
      row.value?.toPrecision(7) ?? '',
    ].slice(0, heading.length),
  );
  const widths = heading.map((_, i) =>
    Math.max(...[heading, ...body].map((cells) => cells[i].length)),
  );
  const line = (cells: string[]): string =>
    `| ${cells.map((cell, i) => (i < 2 ? cell.padEnd(widths[i]) : cell.padStart(widths[i]))).join(' | ')} |`;
  const rule = widths.map((width, i) => (i < 2 ? '-'.repeat(width) : `${'-'.repeat(width - 1)}:`));
  return [heading, rule, ...body].map(line).join('\n');
}
