import { once } from 'node:events';
import { toJson } from '../base/json-file';

/** An outcome that is no fault of the input, but must not look like success. */
export class Failure extends Error {
  constructor(
    message: string,
    readonly exitCode = 1,
  ) {
    super(message);
  }
}

export interface Printing {
  json?: boolean;
}

/** Text from a file must not break a line, or send commands to the terminal. */
function oneLine(text: string): string {
  return text.replace(/\p{Cc}+/gu, ' ');
}

/** Progress, warnings and errors go to stderr. */
export function note(text: string): void {
  process.stderr.write(`${oneLine(text)}\n`);
}

/** Results go to stdout, as `value` with --json and as `lines` without. */
export function print({ json }: Printing, value: unknown, lines: string[]): void {
  process.stdout.write(json ? toJson(value) : `${lines.map(oneLine).join('\n')}\n`);
}

/** For results that are streamed. */
export async function write(text: string): Promise<void> {
  if (!process.stdout.write(text)) await once(process.stdout, 'drain');
}

/** Rows of cells as lines with aligned columns. */
export function aligned(rows: (string | number)[][]): string[] {
  const widths: number[] = [];
  for (const row of rows) {
    row.forEach((cell, i) => (widths[i] = Math.max(widths[i] ?? 0, String(cell).length)));
  }
  return rows.map((row) =>
    row
      .map((cell, i) => String(cell).padEnd(widths[i]))
      .join('  ')
      .trimEnd(),
  );
}
