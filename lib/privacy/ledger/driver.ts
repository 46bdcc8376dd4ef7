import { createRequire } from 'node:module';
import type Sqlite from 'better-sqlite3';
import { InstallationError } from '../../base/errors';

const load = createRequire(__filename);

export function loadDriver(): typeof Sqlite {
  try {
    const Driver = load('better-sqlite3') as typeof Sqlite;
    // The addon is loaded with the first connection, and may be missing when the package is not.
    new Driver(':memory:').close();
    return Driver;
  } catch (cause) {
    const reason = (cause as Error).message.split('\n')[0];
    throw new InstallationError(
      `hushgrad/ledger needs the optional package better-sqlite3 (${reason}). Run "npm install better-sqlite3@12", or "npm rebuild better-sqlite3" if it is installed.`,
      { cause },
    );
  }
}
