import { readdir, realpath, stat } from 'node:fs/promises';
import { join } from 'node:path';
import { labelFinder } from '../../../base/csv/labels';
import { FormatError, describe } from '../../../base/errors';
import type { Label } from './rows';

/** What Windows and macOS leave in folders and archives, beside names that start with a dot. */
const HIDDEN = /^(\.|__MACOSX$|thumbs\.db$|desktop\.ini$|Icon\r$)/i;
/** Other formats are rows too, so that they are counted as unusable and not passed over in silence. */
const IMAGE = /\.(png|jpe?g|jpe|jfif|gif|bmp|webp|tiff?|heic|heif|avif)$/i;

export interface FolderRow {
  readonly row: { image: string; label?: string };
  /** The path from the folder, with / between its parts. */
  readonly file: string;
}

/** The images at any depth, in the order of their names' code units, which no locale changes. */
async function* filesIn(
  folder: string,
  above: readonly string[],
  signal?: AbortSignal,
): AsyncIterable<string[]> {
  signal?.throwIfAborted();
  const real = await realpath(folder);
  if (above.includes(real)) return;
  const entries = await readdir(folder, { withFileTypes: true });
  for (const entry of entries.sort((a, b) => (a.name < b.name ? -1 : 1))) {
    if (HIDDEN.test(entry.name)) continue;
    const path = join(folder, entry.name);
    const target = entry.isSymbolicLink() ? await stat(path).catch(() => entry) : entry;
    if (target.isDirectory()) {
      for await (const parts of filesIn(path, [...above, real], signal))
        yield [entry.name, ...parts];
    } else if (IMAGE.test(entry.name)) yield [entry.name];
  }
}

/** With `labels`, an image's label is the name of its subfolder. Without them, any layout is read. */
export async function readImageFolder(
  folder: string,
  { labels, signal }: { labels?: readonly Label[]; signal?: AbortSignal } = {},
): Promise<FolderRow[]> {
  const wanted = `a folder of PNG or JPEG files${labels ? `, in subfolders named ${describe(labels)}` : ''}`;
  if (!(await stat(folder)).isDirectory()) throw new FormatError(`${folder} must be ${wanted}.`);
  const rows: FolderRow[] = [];
  for await (const parts of filesIn(folder, [], signal)) {
    const label = labels && parts.length > 1 ? { label: parts[0] } : {};
    rows.push({ row: { image: join(folder, ...parts), ...label }, file: parts.join('/') });
  }
  const find = labels && labelFinder(labels.map(String), 'point');
  if (!rows.some(({ row }) => !find || find(row.label ?? '') !== undefined)) {
    throw new FormatError(`${folder} has no image to read. Give ${wanted}.`);
  }
  return rows;
}
