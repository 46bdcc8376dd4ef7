import { checkOptions, ConfigurationError, describe, FormatError } from '../../base/errors';
import type { Fields } from './kind';

export const VERSION = 1;

/** Opens versioned JSON, given as text or already parsed. Any fault in it is a FormatError. */
export function openStored<T>(
  what: string,
  json: unknown,
  names: readonly string[],
  read: (fields: Fields) => T,
): T {
  try {
    const fields = (typeof json === 'string' ? JSON.parse(json) : json) as Fields | undefined;
    if (fields?.version !== VERSION) {
      throw new FormatError(
        `A stored ${what} must be what toJSON() returned, with version ${VERSION}, got ${describe(fields)}. A later version needs a later hushgrad.`,
      );
    }
    checkOptions(`a stored ${what}`, fields, ['version', ...names]);
    return read(fields);
  } catch (cause) {
    if (!(cause instanceof ConfigurationError || cause instanceof SyntaxError)) throw cause;
    throw new FormatError(`The stored ${what} is malformed: ${cause.message}`, { cause });
  }
}
