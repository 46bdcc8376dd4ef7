import { copyFileSync, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import Sqlite from 'better-sqlite3';
import { count, FormatError, openLedger, StorageError } from '../../lib/ledger';
import { about, approved, newPath } from './scratch';

const query = count({ unitColumn: 'learner', epsilon: 0.1 });

test('a ledger of version 1 opens, exports as it did, and can be carried on', () => {
  const path = newPath();
  copyFileSync(join(__dirname, 'fixtures/ledger-v1.db'), path);
  const ledger = openLedger(path);
  const exported = JSON.parse(readFileSync(join(__dirname, 'fixtures/export-v1.json'), 'utf8'));
  expect(JSON.parse(ledger.export('json'))).toEqual(exported);
  const release = (id: string) => ledger.release({ id, ...about, query }, []);
  expect(release('released').answer).toEqual(exported.entries[0].answer);
  expect(release('scheduled').state).toBe('held');
  expect(ledger.status('learners')).toEqual(exported.datasets[0]);
});

test('other files and later versions are refused', () => {
  const [text, other, later] = [newPath(), newPath(), newPath()];
  writeFileSync(text, 'learner,course\n'.repeat(100));
  new Sqlite(other).exec('CREATE TABLE t (x)').close();
  approved(1, 0, later).close();
  new Sqlite(later).exec('PRAGMA user_version = 2').close();
  for (const path of [text, other, later]) expect(() => openLedger(path)).toThrow(FormatError);
  expect(() => openLedger(newPath(), { create: false })).toThrow(StorageError);
});

test('a locked or closed ledger says so', () => {
  const path = newPath();
  approved(1, 0, path).close();
  const ledger = openLedger(path, { timeout: 0 });
  const holder = new Sqlite(path).exec('BEGIN IMMEDIATE');
  expect(() => ledger.reserve({ id: 'a', ...about, query })).toThrow(/raise the timeout/);
  holder.close();
  ledger.close();
  expect(() => ledger.history()).toThrow(/is closed/);
});

test('the file holds nothing of the rows, and its entries cannot be rewritten', () => {
  const path = newPath();
  const grouped = { ...query, groupBy: 'course', delta: 1e-12 };
  const rows = [{ learner: 'SECRET', course: 'SECRET' }];
  approved(1, 1e-12, path).release({ id: 'a', ...about, query: grouped }, rows);
  expect(readFileSync(path, 'latin1')).not.toContain('SECRET');
  const db = new Sqlite(path);
  expect(() => db.exec('DELETE FROM entries')).toThrow(/never/);
  expect(() => db.exec("UPDATE entries SET epsilon = '0'")).toThrow(/never/);
  expect(() => db.exec('UPDATE entries SET answer = NULL')).toThrow(/never/);
});

test('it loads without TensorFlow.js or the driver, and opening then names the driver', () => {
  jest.isolateModules(() => {
    for (const name of ['@tensorflow/tfjs', 'better-sqlite3']) {
      jest.doMock(name, () => {
        throw new Error(`Cannot find module '${name}'`);
      });
    }
    const { openLedger } = jest.requireActual('../../lib/ledger');
    expect(() => openLedger(':memory:')).toThrow(/npm install better-sqlite3@12/);
  });
});
