import { isUtf8 } from 'node:buffer';
import { stat } from 'node:fs/promises';
import { LIMITS } from '../../../base/csv/limits';
import { openUtf8 } from '../../../base/csv/reader';
import { FormatError } from '../../../base/errors';

const MOST_LINE_BYTES = 2 ** 26;
const [LINE_FEED, RETURN] = [10, 13];

/** Each line's bytes. Only a file with no line feed near its start has lines that end in a return. */
async function* linesOf(path: string): AsyncIterable<Buffer> {
  const [head, bytes] = await openUtf8(path);
  const ending = head.includes(RETURN) && !head.includes(LINE_FEED) ? RETURN : LINE_FEED;
  let pieces: Buffer[] = [];
  let held = 0;
  for await (const chunk of bytes) {
    let start = 0;
    for (let end; (end = chunk.indexOf(ending, start)) >= 0; start = end + 1) {
      yield Buffer.concat([...pieces, chunk.subarray(start, end)]);
      [pieces, held] = [[], 0];
    }
    pieces.push(chunk.subarray(start));
    if ((held += chunk.length - start) > MOST_LINE_BYTES) {
      throw new FormatError(
        `${path} has a line of over ${MOST_LINE_BYTES} bytes. Write one JSON object on each line.`,
      );
    }
  }
  yield Buffer.concat(pieces);
}

/** Undefined for what is not JSON. The parser's own error would quote the text, which is private. */
export function parsed(text: string): unknown {
  try {
    return JSON.parse(text);
  } catch {
    return undefined;
  }
}

/** The object on each line that is not blank, with the line's number. */
export async function* jsonLines(
  path: string,
  signal?: AbortSignal,
): AsyncIterable<{ fields: Record<string, unknown>; line: number }> {
  const { size } = await stat(path);
  if (size > LIMITS.fileBytes) {
    throw new FormatError(`${path} has ${size} bytes, and the limit is ${LIMITS.fileBytes}.`);
  }
  let line = 0;
  for await (const bytes of linesOf(path)) {
    signal?.throwIfAborted();
    line++;
    if (!isUtf8(bytes)) {
      throw new FormatError(
        `${path}, line ${line}: the text is not UTF-8. Save the file as UTF-8.`,
      );
    }
    // Trimming takes a byte order mark too, which files that were joined have in the middle.
    const text = bytes.toString().trim();
    if (!text) continue;
    const fields = parsed(text);
    if (typeof fields !== 'object' || !fields || Array.isArray(fields)) {
      throw new FormatError(
        `${path}, line ${line} is not a JSON object. Write one whole object on each line, with no ` +
          'commas between them and no brackets around them.',
      );
    }
    yield { fields: fields as Record<string, unknown>, line };
  }
}
