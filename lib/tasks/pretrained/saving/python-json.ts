// Python tells 1.0 from 1, and transformers refuses a config with the one in place of the other.
// JSON.parse loses the difference, so such a number passes through as a marked string.
import { randomUUID } from 'node:crypto';
import { readFileSync } from 'node:fs';
import { z } from 'zod';
import { toJson } from '../../../base/json-file';
import { readSettings } from '../files/json';

export type Fields = Record<string, unknown>;

const MARK = randomUUID();
const STRING_OR_NUMBER = /"[^"\\]*(?:\\.[^"\\]*)*"|(-?\d[\d.eE+-]*)/g;

/** The fields of a file, to be written again by `rewritten`. */
export function readToRewrite(path: string): Fields {
  readSettings(path, z.record(z.string(), z.unknown()), 'a JSON object');
  const text = new TextDecoder().decode(readFileSync(path));
  const marked = (token: string, number?: string): string =>
    number && String(Number(number)) !== number ? `"${MARK}${number}"` : token;
  return JSON.parse(text.replace(STRING_OR_NUMBER, marked));
}

export const rewritten = (fields: Fields): string =>
  toJson(fields).replace(new RegExp(`"${MARK}([^"]*)"`, 'g'), '$1');
