// One SQLite connection, and its failures as our errors. Every value is a bound parameter.
import { statSync } from 'node:fs';
import type Sqlite from 'better-sqlite3';
import { FormatError } from '../../base/errors';
import { loadDriver } from './driver';
import { StorageError } from './errors';

export type Lock = 'deferred' | 'immediate';

/** Our SQL is fixed and keeps every constraint, so only the file can be the cause of these. */
const DAMAGE = /^SQLITE_(NOTADB|CORRUPT|ERROR|CONSTRAINT|MISMATCH)/;
/** The byte of the header that, above 2, makes SQLite treat a file as read-only. */
const WRITE_VERSION = 18;

export function isBusy(error: unknown): boolean {
  const cause = error instanceof StorageError ? (error.cause as { code?: string }) : undefined;
  return cause?.code?.startsWith('SQLITE_BUSY') ?? false;
}

export class Connection {
  readonly #db: Sqlite.Database;
  readonly #statements = new Map<string, Sqlite.Statement>();
  readonly #transaction: Sqlite.Transaction<(work: () => unknown) => unknown>;

  constructor(
    /** How errors begin. */
    readonly name: string,
    file: string,
    timeout: number,
  ) {
    const Driver = loadDriver();
    try {
      this.#db = new Driver(file, { timeout, fileMustExist: true });
    } catch (cause) {
      throw new StorageError(`${name} cannot be opened: ${(cause as Error).message}.`, { cause });
    }
    try {
      // EXTRA also syncs the journal's deletion, which is the commit, so that a power cut cannot
      // undo a charge. Freed space is zeroed, so that a damaged pointer cannot find an older row.
      this.exec(
        'PRAGMA synchronous = EXTRA; PRAGMA secure_delete = ON; PRAGMA cell_size_check = ON',
      );
      this.#transaction = this.#db.transaction((work) => work());
    } catch (error) {
      this.close();
      throw error;
    }
  }

  get inTransaction(): boolean {
    return this.#db.inTransaction;
  }

  /** SQLite reads what is missing from the last page as zeros, and would not notice. */
  get isCutShort(): boolean {
    const file = this.#db.memory ? undefined : statSync(this.#db.name, { throwIfNoEntry: false });
    return file !== undefined && file.size % this.pragma<number>('page_size') !== 0;
  }

  /** Inside another transaction it is a savepoint. */
  transaction<T>(lock: Lock, work: () => T): T {
    return this.#guard(() => this.#transaction[lock](work) as T);
  }

  get<Row>(sql: string, ...values: unknown[]): Row | undefined {
    return this.#guard(() => this.#statement(sql).get(...values) as Row | undefined);
  }

  all<Row>(sql: string, ...values: unknown[]): Row[] {
    return this.#guard(() => this.#statement(sql).all(...values) as Row[]);
  }

  /** Returns the number of rows that changed. */
  run(sql: string, ...values: unknown[]): number {
    return this.#guard(() => this.#statement(sql).run(...values).changes);
  }

  exec(sql: string): void {
    this.#guard(() => this.#db.exec(sql));
  }

  pragma<Value>(text: string): Value {
    return this.#guard(() => this.#statement(`PRAGMA ${text}`).pluck().get() as Value);
  }

  damaged(reason: string, options?: ErrorOptions): FormatError {
    return new FormatError(
      `${this.name} is damaged or is no ledger: ${reason}. Restore it from a copy, and reserve again what was released since.`,
      options,
    );
  }

  close(): void {
    this.#db.close();
  }

  #statement(sql: string): Sqlite.Statement {
    if (!this.#statements.has(sql)) this.#statements.set(sql, this.#db.prepare(sql));
    return this.#statements.get(sql)!;
  }

  #guard<T>(work: () => T): T {
    try {
      return work();
    } catch (cause) {
      const { code, message } = cause as Error & { code?: unknown };
      if (typeof code !== 'string' || !code.startsWith('SQLITE_')) throw cause;
      if (DAMAGE.test(code)) throw this.damaged(message, { cause });
      // The header is read through SQLite: closing a descriptor of our own would drop its locks.
      if (code === 'SQLITE_READONLY' && this.#db.serialize()[WRITE_VERSION] > 2) {
        throw this.damaged('its header forbids writing', { cause });
      }
      const advice = code.startsWith('SQLITE_BUSY') ? ' Try again, or raise the timeout.' : '';
      throw new StorageError(`${this.name} cannot be used: ${message}.${advice}`, { cause });
    }
  }
}
