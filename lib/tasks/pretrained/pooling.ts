// How a folder's sentence-transformers settings turn the tokens' states into one vector.
import { existsSync } from 'node:fs';
import { isAbsolute, join } from 'node:path';
import { z } from 'zod';
import { FormatError, UnsupportedModelError, checkChoice, describe } from '../../base/errors';
import { readSettings } from './files/json';

/** Whether a text is read from its first token's state, or from the mean over its tokens. */
export type Pooling = 'first' | 'mean';

const MODULES = z.array(z.object({ type: z.string(), path: z.string() }));
const SETTINGS = z.looseObject({
  pooling_mode: z.union([z.string(), z.array(z.string())]).nullish(),
});

/** The older files have a flag for each mode, by these names. */
const FLAGGED: Record<string, string> = {
  pooling_mode_cls_token: 'cls',
  pooling_mode_mean_tokens: 'mean',
  pooling_mode_max_tokens: 'max',
  pooling_mode_mean_sqrt_len_tokens: 'mean_sqrt_len_tokens',
  pooling_mode_weightedmean_tokens: 'weightedmean',
  pooling_mode_lasttoken: 'lasttoken',
};

/** The modes that the folder declares, joined by '+', or undefined if it has no Pooling module. */
function declaredModes(folder: string): string | undefined {
  const list = join(folder, 'modules.json');
  if (!existsSync(list)) return undefined;
  const modules = readSettings(list, MODULES, 'a list of modules');
  const at = modules.findIndex(({ type }) => /(^|\.)Pooling$/.test(type));
  if (at < 0) return undefined;
  // A module between the network and the pooling, such as a mix of layers, changes what is pooled.
  if (at > 1)
    return modules
      .slice(1, at + 1)
      .map(({ type }) => type)
      .join('+');
  const { path } = modules[at];
  if (isAbsolute(path) || path.split(/[/\\]/).includes('..')) {
    throw new FormatError(
      `${list} names ${describe(path)}, which is outside its folder. Restore it.`,
    );
  }
  const settings = readSettings(
    join(folder, path, 'config.json'),
    SETTINGS,
    'settings for pooling',
  );
  const flagged = Object.keys(FLAGGED).filter((flag) => settings[flag]);
  const modes = [settings.pooling_mode ?? flagged.map((flag) => FLAGGED[flag])].flat();
  return modes.join('+') || 'mean';
}

/** `pooled` tells whether the head is one layer on the pooled states, and not that of transformers. */
export function resolvePooling(
  folder: string,
  given: unknown,
): { pooling: Pooling; pooled: boolean } {
  if (given !== undefined) checkChoice('pooling', given, ['first', 'mean']);
  if (given === 'mean') return { pooling: 'mean', pooled: true };
  const declared = declaredModes(folder);
  if (declared === 'cls') return { pooling: 'first', pooled: true };
  if (given === 'first' || declared === undefined) return { pooling: 'first', pooled: false };
  if (declared === 'mean') return { pooling: 'mean', pooled: true };
  throw new UnsupportedModelError(
    `${folder} declares the pooling ${describe(declared)}, which is not implemented. Set pooling to 'mean' or 'first'.`,
  );
}
