import { readFileSync, statSync } from 'node:fs';
import { FormatError } from './errors';

export const MOST_JSON_BYTES = 64 * 2 ** 20;

export function readJson(path: string): unknown {
  const stats = statSync(path);
  if (stats.isDirectory() || stats.size > MOST_JSON_BYTES) {
    throw new FormatError(`${path} must be a JSON file of at most ${MOST_JSON_BYTES} bytes.`);
  }
  const text = new TextDecoder().decode(readFileSync(path));
  try {
    return JSON.parse(text);
  } catch (cause) {
    throw new FormatError(`${path} is not JSON in UTF-8: ${(cause as Error).message}`, { cause });
  }
}

export function toJson(value: unknown): string {
  return `${JSON.stringify(value, undefined, 2)}\n`;
}
