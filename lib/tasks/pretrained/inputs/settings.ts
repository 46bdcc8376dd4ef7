import { existsSync } from 'node:fs';
import { join } from 'node:path';
import { z } from 'zod';
import { FormatError } from '../../../base/errors';
import { readJson } from '../../../base/json-file';

export type Settings = Record<string, unknown>;

/** One of a model's JSON files. An absent file has no settings. */
export function readSettings(folder: string, name: string): Settings {
  const path = join(folder, name);
  if (!existsSync(path)) return {};
  const settings = readJson(path);
  if (z.object({}).safeParse(settings).success) return settings as Settings;
  throw new FormatError(`${path} must hold a JSON object, as transformers writes it.`);
}
