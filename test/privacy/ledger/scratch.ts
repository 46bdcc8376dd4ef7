import { mkdtempSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { type Ledger, openLedger } from '../../../lib/ledger';

export const about = { dataset: 'learners', unit: 'learner', version: '1', purpose: 'dashboard' };

const folder = mkdtempSync(join(tmpdir(), 'hushgrad-ledger-'));
afterAll(() => rmSync(folder, { recursive: true }));

let files = 0;
export const newPath = (): string => join(folder, `${files++}`);

export const fixture = (name: string): Buffer => readFileSync(join(__dirname, 'fixtures', name));

/** Opening a ledger may write to it, so a fixture is only ever opened as a copy. */
export function copyOf(name: string): string {
  const path = newPath();
  writeFileSync(path, fixture(name));
  return path;
}

export function approved(epsilon: number, delta = 0, path = ':memory:', review = false): Ledger {
  const ledger = openLedger(path);
  ledger.approve({ dataset: 'learners', unit: 'learner', budget: { epsilon, delta }, review });
  return ledger;
}
