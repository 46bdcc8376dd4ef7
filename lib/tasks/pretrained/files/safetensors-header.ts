// A safetensors file is the length of its header in 8 bytes, that much JSON, and the tensors' bytes.
import { z } from 'zod';
import { FormatError, describe } from '../../../base/errors';

/** A model of a thousand tensors needs 130 KB. The limit keeps a refusal quick. */
const MOST_HEADER_BYTES = 2 ** 24;

/** What is often found under the name of a weights file, by its first bytes. */
const LOOKALIKES: readonly [start: RegExp, what: string][] = [
  [/^version /, 'a Git LFS pointer. Fetch the weights with `git lfs pull`'],
  [/^PK\x03\x04/, 'a zip archive, as torch.save writes. Convert it to safetensors'], // eslint-disable-line no-control-regex
  [/^<(!doctype|html)/i, 'a web page. Download the file itself, and not the page that shows it'],
];

const count = z.int().min(0);
const entryShape = z.object({
  dtype: z.string(),
  shape: z.array(count),
  data_offsets: z.tuple([count, count]),
});

/** A tensor, and the bytes of the file that hold it. */
export interface Entry {
  readonly dtype: string;
  readonly shape: readonly number[];
  readonly start: number;
  readonly end: number;
}

/** Fills `into` with the bytes of the file from `position` on. */
export type ReadBytes = (into: Uint8Array, position: number) => void;

const cutShort = (path: string, size: number, needed: number | bigint): FormatError =>
  new FormatError(
    `${path} is cut short: it has ${size} bytes and needs at least ${needed}. Download it again.`,
  );

const malformed = (path: string, cause: string): FormatError =>
  new FormatError(`${path} is not a valid safetensors file: ${cause}. Download or save it again.`);

function headerBytes(path: string, size: number, read: ReadBytes): Buffer {
  if (size < 10) throw cutShort(path, size, 10);
  const first = Buffer.alloc(10);
  read(first, 0);
  const length = first.readBigUInt64LE();
  if (length > MOST_HEADER_BYTES) {
    const lookalike = LOOKALIKES.find(([start]) => start.test(first.toString('latin1')));
    if (lookalike) throw new FormatError(`${path} is not safetensors but ${lookalike[1]}.`);
    throw malformed(
      path,
      `its header claims ${length} bytes, and at most ${MOST_HEADER_BYTES} are read`,
    );
  }
  if (8n + length > size) throw cutShort(path, size, 8n + length);
  const header = Buffer.alloc(Number(length));
  read(header, 8);
  return header;
}

function parse(path: string, bytes: Buffer): object {
  let header: unknown;
  try {
    header = JSON.parse(new TextDecoder('utf-8', { fatal: true }).decode(bytes));
  } catch {
    throw malformed(path, 'its header is not JSON in UTF-8');
  }
  if (typeof header === 'object' && header !== null && !Array.isArray(header)) return header;
  throw malformed(path, 'its header is not a JSON object');
}

/** The tensors of a file of `size` bytes. They tile its data, so none is read twice or past the end. */
export function readHeader(path: string, size: number, read: ReadBytes): Map<string, Entry> {
  const bytes = headerBytes(path, size, read);
  const data = 8 + bytes.length;
  const entries = Object.entries(parse(path, bytes))
    .filter(([name]) => name !== '__metadata__')
    .map(([name, value]): [string, Entry] => {
      const { data: entry, error } = entryShape.safeParse(value);
      if (error) {
        const field = String(error.issues[0].path[0] ?? 'entry');
        throw malformed(path, `the ${field} of ${describe(name)} is missing or malformed`);
      }
      const [start, end] = entry.data_offsets.map((offset) => data + offset);
      if (end < start) throw malformed(path, `${describe(name)} ends before it starts`);
      return [name, { dtype: entry.dtype, shape: entry.shape, start, end }];
    })
    .sort(([, a], [, b]) => a.start - b.start || a.end - b.end);

  let reached = data;
  for (const [name, { start, end }] of entries) {
    if (start < reached) throw malformed(path, `${describe(name)} overlaps another tensor`);
    if (start > reached) throw malformed(path, `there is a gap before ${describe(name)}`);
    reached = end;
  }
  if (reached > size) throw cutShort(path, size, reached);
  if (reached < size) throw malformed(path, `${size - reached} byte(s) follow its last tensor`);
  return new Map(entries);
}
