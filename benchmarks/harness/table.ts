import type { Row } from './contest';
import type { Suite } from './suite';

export function threeDigits(value: number): string {
  return value >= 100 ? value.toFixed(0) : value.toPrecision(3);
}

type Column = [heading: string, cell: (row: Row, index: number) => string | 0 | undefined];

/** The rows as a Markdown table, ready for the docs. `gemmRate` is in operations a millisecond. */
export function table({ valueName }: Suite, rows: readonly Row[], gemmRate: number): string {
  const all: Column[] = [
    ['workload', ({ workload }, i) => (workload === rows[i - 1]?.workload ? '' : workload)],
    ['contestant', ({ contestant, mode }) => (mode ? `${contestant} (${mode})` : contestant)],
    ['median ms', ({ medianMillis: ms }) => (ms === undefined ? 'failed' : threeDigits(ms))],
    ['ratio', ({ ratio }) => ratio && `${threeDigits(ratio)}×`],
    ['peak MB', ({ peakBytes }) => peakBytes && (peakBytes / 2 ** 20).toFixed(0)],
    [
      'of GEMM rate',
      ({ flops, medianMillis: ms }) =>
        flops && ms && gemmRate && `${threeDigits((100 * flops) / ms / gemmRate)}%`,
    ],
    [valueName ?? '', ({ value }) => valueName && value?.toPrecision(7)],
  ];
  const columns = all.filter(([, cell]) => rows.some(cell));
  const heading = columns.map(([name]) => name);
  const body = rows.map((row, i) => columns.map(([, cell]) => cell(row, i) || ''));
  const widths = heading.map((_, i) =>
    Math.max(...[heading, ...body].map((cells) => cells[i].length)),
  );
  const line = (cells: string[]): string =>
    `| ${cells.map((cell, i) => (i < 2 ? cell.padEnd(widths[i]) : cell.padStart(widths[i]))).join(' | ')} |`;
  const rule = widths.map((width, i) => (i < 2 ? '-'.repeat(width) : `${'-'.repeat(width - 1)}:`));
  return [heading, rule, ...body].map(line).join('\n');
}
