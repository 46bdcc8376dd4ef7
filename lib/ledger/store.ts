// The SQLite connection. SQL is fixed text, and every value is a bound parameter.
import { createRequire } from 'node:module';
import type Sqlite from 'better-sqlite3';
import { describe, FormatError, InstallationError } from '../errors';
import { StorageError } from './errors';
import { APPLICATION_ID, SCHEMA, SCHEMA_VERSION } from './schema';

const load = createRequire(__filename);

function loadDriver(): typeof Sqlite {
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

export class Store {
  readonly #db: Sqlite.Database;
  readonly #name: string;
  readonly #statements = new Map<string, Sqlite.Statement>();

  constructor(path: string, { create = true, timeout = 30_000 } = {}) {
    const Driver = loadDriver();
    this.#name = `The ledger ${path}`;
    try {
      this.#db = new Driver(path, { timeout, fileMustExist: !create });
    } catch (cause) {
      throw new StorageError(`${this.#name} cannot be opened: ${(cause as Error).message}.`, {
        cause,
      });
    }
    try {
      // The rollback journal keeps a ledger in one file. EXTRA also syncs the journal's deletion,
      // which is the commit, so that a power cut cannot undo a charge.
      this.#guard(() => this.#db.pragma('synchronous = EXTRA'));
      if (create && this.#isBlank()) this.write(() => this.#isBlank() && this.#db.exec(SCHEMA));
      this.#checkFormat();
    } catch (error) {
      this.close();
      throw error;
    }
  }

  /** One transaction, which holds the write lock from its first read. A throw undoes all of it. */
  write<T>(work: () => T): T {
    return this.#guard(() => this.#db.transaction(work).immediate());
  }

  /** Several reads of one state of the file. */
  read<T>(work: () => T): T {
    return this.#guard(() => this.#db.transaction(work).deferred());
  }

  get<Row>(sql: string, ...values: unknown[]): Row | undefined {
    return this.#guard(() => this.#statement(sql).get(...values) as Row | undefined);
  }

  all<Row>(sql: string, ...values: unknown[]): Row[] {
    return this.#guard(() => this.#statement(sql).all(...values) as Row[]);
  }

  run(sql: string, ...values: unknown[]): void {
    this.#guard(() => this.#statement(sql).run(...values));
  }

  close(): void {
    this.#db.close();
  }

  #statement(sql: string): Sqlite.Statement {
    if (!this.#statements.has(sql)) this.#statements.set(sql, this.#db.prepare(sql));
    return this.#statements.get(sql)!;
  }

  #header(name: 'application_id' | 'user_version'): unknown {
    return this.#guard(() => this.#db.pragma(name, { simple: true }));
  }

  #isBlank(): boolean {
    return !this.get('SELECT 1 FROM sqlite_schema') && this.#header('application_id') === 0;
  }

  #checkFormat(): void {
    if (this.#header('application_id') !== APPLICATION_ID) {
      throw new FormatError(`${this.#name} is a database of another kind. Choose another path.`);
    }
    const version = this.#header('user_version');
    if (version !== SCHEMA_VERSION) {
      throw new FormatError(
        `${this.#name} has schema version ${describe(version)}, and this hushgrad reads version ${SCHEMA_VERSION}. A later version needs a later hushgrad.`,
      );
    }
  }

  #guard<T>(work: () => T): T {
    if (!this.#db.open) throw new StorageError(`${this.#name} is closed. Open it again.`);
    try {
      return work();
    } catch (cause) {
      const { code, message } = cause as Error & { code?: string };
      if (!code?.startsWith('SQLITE_')) throw cause;
      if (/^SQLITE_(NOTADB|CORRUPT)/.test(code)) {
        throw new FormatError(`${this.#name} is damaged or is no ledger: ${message}.`, { cause });
      }
      const advice = code.startsWith('SQLITE_BUSY') ? ' Try again, or raise the timeout.' : '';
      throw new StorageError(`${this.#name} cannot be used: ${message}.${advice}`, { cause });
    }
  }
}
