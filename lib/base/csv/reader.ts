import { createReadStream } from 'node:fs';
import { stat } from 'node:fs/promises';
import { Readable, pipeline } from 'node:stream';
import { CsvError, type Options, parse } from 'csv-parse';
import { FormatError, describe } from '../errors';
import { CSV_OPTIONS, type Header, headerWith, likelyHeader } from './header';
import { LIMITS } from './limits';
import { foldHeader } from './names';
import { type DecimalMark, NumberReader } from './numbers';

const HEAD_BYTES = 2 ** 18;
const UTF16_MARKS: Partial<Record<string, string>> = { fffe: 'utf-16le', feff: 'utf-16be' };

export interface CsvOptions {
  decimal?: DecimalMark;
  signal?: AbortSignal;
}

interface ReaderOptions extends CsvOptions {
  /** Cells hold free text, which may have lines that look like rows, and U+FFFD in valid UTF-8. */
  prose?: boolean;
}

export interface Row {
  readonly cells: string[];
  /** The line of the file on which the row ends, from 1. */
  readonly line: number;
}

export interface Csv {
  readonly names: string[];
  readonly delimiter: string;
  readonly numbers: NumberReader;
  /** The rows below the header, streamed, each with a cell for every name. */
  readonly rows: AsyncIterable<Row>;
  indexOf(name: string): number;
  /** Applies `read` to a cell, and adds the place to any refusal. */
  cell<T>(row: Row, index: number, read: (cell: string) => T): T;
}

/** The parser looks for separators, quotes and spaces byte by byte, which is sound only in UTF-8. */
async function* asUtf8(bytes: AsyncIterable<Buffer>, encoding: string): AsyncIterable<Buffer> {
  const decoder = new TextDecoder(encoding);
  for await (const chunk of bytes) yield Buffer.from(decoder.decode(chunk, { stream: true }));
  yield Buffer.from(decoder.decode());
}

/** The start of a stream, and then all of it. It is read once, so that it may be a pipe. */
async function peek(bytes: AsyncIterable<Buffer>): Promise<[Buffer, AsyncIterable<Buffer>]> {
  const rest = bytes[Symbol.asyncIterator]();
  let head = Buffer.alloc(0);
  while (head.length < HEAD_BYTES) {
    const { done, value } = await rest.next();
    if (done) break;
    head = Buffer.concat([head, value]);
  }
  async function* all(): AsyncIterable<Buffer> {
    yield head;
    yield* { [Symbol.asyncIterator]: () => rest };
  }
  return [head, all()];
}

export async function openUtf8(path: string): Promise<[Buffer, AsyncIterable<Buffer>]> {
  const [head, bytes] = await peek(createReadStream(path));
  const encoding = UTF16_MARKS[head.toString('hex', 0, 2)];
  return encoding ? peek(asUtf8(bytes, encoding)) : [head, bytes];
}

/** Calls `found` before it hands on the first bytes that are not UTF-8. */
async function* watched(bytes: AsyncIterable<Buffer>, found: () => void): AsyncIterable<Buffer> {
  const decoder = new TextDecoder('utf-8', { fatal: true });
  for await (const chunk of bytes) {
    try {
      decoder.decode(chunk, { stream: true });
    } catch {
      found();
    }
    yield chunk;
  }
}

async function* rowsBelow(
  { delimiter, names, position }: Header,
  bytes: AsyncIterable<Buffer>,
  path: string,
  { signal, prose }: ReaderOptions,
): AsyncIterable<Row> {
  let lastLine = 0;
  type Parsed = Row & { raw?: string };
  const options: Options<Parsed, string[] | { record: string[]; raw: string }> = {
    ...CSV_OPTIONS,
    delimiter,
    raw: prose,
    on_record(found, { lines }) {
      const line = (lastLine = lines);
      return Array.isArray(found)
        ? { cells: found, line }
        : { cells: found.record, line, raw: found.raw };
    },
  };
  // The library's types do not let on_record change a record's shape.
  // A failure of any stage destroys the parser, and so comes out of the loop.
  const parser = pipeline(Readable.from(bytes), parse(options as unknown as Options), () => {});
  let seen = 0;
  try {
    for await (const row of parser as AsyncIterable<Parsed>) {
      signal?.throwIfAborted();
      const { cells, line, raw } = row;
      // Files that were joined end to end repeat their header.
      if (seen++ <= position || names.every((name, index) => cells[index] === name)) continue;
      if (cells.length < names.length || cells.slice(names.length).some(Boolean)) {
        throw new FormatError(
          `${path}, line ${line}: the row has ${cells.length} cell(s) and the header has ` +
            `${names.length}. Remove notes and totals, and quote any cell that holds ${describe(delimiter)}.`,
        );
      }
      // A stray quote swallows every row up to the next one, which would let one row remove others.
      // In prose, the sign of that is a cell which is not quoted as a program would quote it.
      const isDoubtful = (cell: string): boolean =>
        raw === undefined
          ? cell.split(delimiter).length >= names.length
          : !raw.includes(`"${cell.replaceAll('"', '""')}"`);
      if (cells.some((cell) => /[\r\n]/.test(cell) && isDoubtful(cell))) {
        throw new FormatError(
          `${path}, line ${line}: a quoted cell that ends here runs over several lines, which look like rows. ` +
            'Close or remove the quote that opens it, or take the line breaks out of the cell.',
        );
      }
      yield row;
    }
  } catch (cause) {
    if (!(cause instanceof CsvError)) throw cause;
    const fault =
      cause.code === 'CSV_MAX_RECORD_SIZE'
        ? `a row is longer than ${LIMITS.rowBytes} bytes, or a quote is never closed`
        : 'a quote is never closed, or text follows its closing quote';
    throw new FormatError(`${path}, line ${lastLine + 1}: ${fault}.`, { cause });
  }
}

/** Opens a table at the header that has all of `wanted` or, without those, at its likely header. */
export async function openCsv(
  path: string,
  wanted: string[] | undefined,
  options: ReaderOptions = {},
): Promise<Csv> {
  const { decimal, prose } = options;
  const { size } = await stat(path);
  if (size > LIMITS.fileBytes) {
    throw new FormatError(`${path} has ${size} bytes, and the limit is ${LIMITS.fileBytes}.`);
  }
  const [head, bytes] = await openUtf8(path);
  const header = wanted ? headerWith(head, wanted, path) : likelyHeader(head, path);
  const { names, delimiter } = header;
  const folded = names.map(foldHeader);
  let mayBeMisread = !prose;
  const checked = prose ? watched(bytes, () => (mayBeMisread = true)) : bytes;
  return {
    names,
    delimiter,
    numbers: new NumberReader(decimal ?? (delimiter === ';' ? 'comma' : 'point'), !!decimal),
    rows: rowsBelow(header, checked, path, options),
    indexOf(name) {
      const index = folded.indexOf(foldHeader(name));
      if (index === folded.lastIndexOf(foldHeader(name))) return index;
      throw new FormatError(`${path} has two columns named ${describe(name)}. Rename one.`);
    },
    cell({ cells, line }, index, read) {
      try {
        if (mayBeMisread && cells[index].includes('\uFFFD')) {
          throw new FormatError('the text is not UTF-8. Save the file as CSV UTF-8.');
        }
        return read(cells[index]);
      } catch (cause) {
        if (!(cause instanceof FormatError)) throw cause;
        const place = `${path}, line ${line}, column ${describe(names[index])}`;
        throw new FormatError(`${place}: ${cause.message}`, { cause });
      }
    },
  };
}
