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

export interface Row {
  readonly cells: string[];
  /** The line of the file on which the row ends, from 1. */
  readonly line: number;
}

export interface Csv {
  readonly names: string[];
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

async function openUtf8(path: string): Promise<[Buffer, AsyncIterable<Buffer>]> {
  const [head, bytes] = await peek(createReadStream(path));
  const encoding = UTF16_MARKS[head.toString('hex', 0, 2)];
  return encoding ? peek(asUtf8(bytes, encoding)) : [head, bytes];
}

async function* rowsBelow(
  { delimiter, names, position }: Header,
  bytes: AsyncIterable<Buffer>,
  path: string,
  signal?: AbortSignal,
): AsyncIterable<Row> {
  let lastLine = 0;
  const options: Options<Row, string[]> = {
    ...CSV_OPTIONS,
    delimiter,
    on_record: (cells, { lines }) => ({ cells, line: (lastLine = lines) }),
  };
  // The library's types do not let on_record change a record's shape.
  // A failure of any stage destroys the parser, and so comes out of the loop.
  const parser = pipeline(Readable.from(bytes), parse(options as unknown as Options), () => {});
  let seen = 0;
  try {
    for await (const row of parser as AsyncIterable<Row>) {
      signal?.throwIfAborted();
      const { cells, line } = row;
      // Files that were joined end to end repeat their header.
      if (seen++ <= position || names.every((name, index) => cells[index] === name)) continue;
      if (cells.length < names.length || cells.slice(names.length).some(Boolean)) {
        throw new FormatError(
          `${path}, line ${line}: the row has ${cells.length} cell(s) and the header has ` +
            `${names.length}. Remove notes and totals, and quote any cell that holds ${describe(delimiter)}.`,
        );
      }
      // A stray quote swallows every row up to the next one, which would let one row remove others.
      if (
        cells.some((cell) => /[\r\n]/.test(cell) && cell.split(delimiter).length >= names.length)
      ) {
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
  { decimal, signal }: CsvOptions = {},
): Promise<Csv> {
  const { size } = await stat(path);
  if (size > LIMITS.fileBytes) {
    throw new FormatError(`${path} has ${size} bytes, and the limit is ${LIMITS.fileBytes}.`);
  }
  const [head, bytes] = await openUtf8(path);
  const header = wanted ? headerWith(head, wanted, path) : likelyHeader(head, path);
  const { names, delimiter } = header;
  const folded = names.map(foldHeader);
  return {
    names,
    numbers: new NumberReader(decimal ?? (delimiter === ';' ? 'comma' : 'point'), !!decimal),
    rows: rowsBelow(header, bytes, path, signal),
    indexOf(name) {
      const index = folded.indexOf(foldHeader(name));
      if (index === folded.lastIndexOf(foldHeader(name))) return index;
      throw new FormatError(`${path} has two columns named ${describe(name)}. Rename one.`);
    },
    cell({ cells, line }, index, read) {
      try {
        if (cells[index].includes('\uFFFD')) {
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
