import { ConfigurationError, describe } from '../../base/errors';

const MAX_LENGTH = 1000;

/** Unpaired surrogates are refused, since UTF-8 would store different ones as the same text. */
export function checkText(name: string, value: unknown): string {
  if (
    typeof value === 'string' &&
    value.length <= MAX_LENGTH &&
    value.trim() !== '' &&
    !/\p{Surrogate}/u.test(value)
  ) {
    return value;
  }
  throw new ConfigurationError(
    `${name} must be well-formed text of 1 to ${MAX_LENGTH} characters, got ${describe(value)}.`,
  );
}
