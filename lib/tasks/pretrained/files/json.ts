import { statSync } from 'node:fs';
import type { z } from 'zod';
import { FormatError } from '../../../base/errors';
import { MOST_JSON_BYTES, readJson } from '../../../base/json-file';

/** One of a model's JSON files. `what` completes "must be", should it not have that `shape`. */
export function readSettings<T>(path: string, shape: z.ZodType<T>, what: string): T {
  const stats = statSync(path, { throwIfNoEntry: false });
  if (!stats) throw new FormatError(`${path} is missing. Download or save the model again.`);
  // A pipe or a device has no size to check, and might never end.
  if (!stats.isFile()) throw new FormatError(`${path} must be a file that holds ${what}.`);
  const { data, error } = shape.safeParse(readJson(path));
  if (!error) return data;
  const [{ path: field, message }] = error.issues;
  const where = field.length ? ` at ${field.join('.').slice(0, 100)}` : '';
  throw new FormatError(
    `${path} must hold ${what}, but has a fault${where}. ${message}. Download or save the model again.`,
  );
}

/** For a file that is copied and not parsed. */
export function checkSmallFile(path: string): void {
  const stats = statSync(path);
  if (stats.isFile() && stats.size <= MOST_JSON_BYTES) return;
  throw new FormatError(`${path} must be a file of at most ${MOST_JSON_BYTES} bytes.`);
}
