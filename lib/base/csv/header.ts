import type { Options } from 'csv-parse';
import { parse } from 'csv-parse/sync';
import { FormatError, describe } from '../errors';
import { LIMITS } from './limits';
import { foldHeader } from './names';

const DELIMITERS = [',', ';', '\t', '|'];
/** The header must be among this many rows from the top. */
const ROWS_SEARCHED = 100;

export const CSV_OPTIONS = {
  bom: true,
  trim: true,
  relax_quotes: true,
  relax_column_count: true,
  skip_empty_lines: true,
  skip_records_with_empty_values: true,
  record_delimiter: ['\r\n', '\n', '\r'],
  max_record_size: LIMITS.rowBytes,
} satisfies Options;

export interface Header {
  readonly delimiter: string;
  readonly names: string[];
  /** How many rows that are not empty come before it. */
  readonly position: number;
}

function rowsOf(head: Buffer, delimiter: string): string[][] {
  // The head may end inside a row, and the delimiter may be the wrong one.
  const lenient = { skip_records_with_error: true, max_record_size: 0, to: ROWS_SEARCHED };
  return parse(head, { ...CSV_OPTIONS, ...lenient, delimiter });
}

function headerAt(rows: string[][], position: number, delimiter: string): Header {
  const names = rows[position];
  return { delimiter, position, names: names.slice(0, names.findLastIndex(Boolean) + 1) };
}

/** The first row that has all of `wanted`. */
export function headerWith(head: Buffer, wanted: string[], path: string): Header {
  let missing = wanted;
  let nearest: string[] = [];
  for (const delimiter of DELIMITERS) {
    const rows = rowsOf(head, delimiter);
    for (const [position, row] of rows.entries()) {
      const present = new Set(row.map(foldHeader));
      const absent = wanted.filter((name) => !present.has(foldHeader(name)));
      if (absent.length === 0) return headerAt(rows, position, delimiter);
      if (absent.length < missing.length) [missing, nearest] = [absent, row];
    }
  }
  if (nearest.length === 0) {
    throw new FormatError(
      `${path} has no header with the columns ${describe(wanted)} in its first ${ROWS_SEARCHED} ` +
        'rows. It must be CSV in UTF-8, with a row of column names.',
    );
  }
  const advice = nearest.join().includes('\uFFFD') ? ' Save the file as CSV UTF-8.' : '';
  throw new FormatError(
    `${path} has no column ${missing.map(describe).join(', ')}. ` +
      `Its header is ${describe(nearest)}.${advice}`,
  );
}

/** With no names to look for: the delimiter that gives most rows one width, and the first full row. */
export function likelyHeader(head: Buffer, path: string): Header {
  let best: { header: Header; agreeing: number } | undefined;
  for (const delimiter of DELIMITERS) {
    const rows = rowsOf(head, delimiter);
    const widths = rows.map((row) => row.findLastIndex(Boolean) + 1);
    const filled = rows.map((row) => row.filter(Boolean).length);
    // A header may leave one cell empty, above a column of row numbers.
    const least = Math.max(2, Math.max(...widths) - 1);
    const position = filled.findIndex((count) => count >= least);
    if (position < 0) continue;
    const agreeing = rows.filter((row) => row.length >= widths[position]).length;
    if (agreeing > (best?.agreeing ?? 0)) {
      best = { header: headerAt(rows, position, delimiter), agreeing };
    }
  }
  if (best) return best.header;
  throw new FormatError(`${path} must be CSV with a header and at least two columns.`);
}
