import { mkdtempSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';

export const folder = mkdtempSync(join(tmpdir(), 'hushgrad-'));
afterAll(() => rmSync(folder, { recursive: true }));

let written = 0;

/** Writes a new file, and returns its path. Anything but text or bytes is written as JSON. */
export function file(contents: unknown): string {
  const path = join(folder, `file-${written++}`);
  const isRaw = typeof contents === 'string' || Buffer.isBuffer(contents);
  writeFileSync(path, isRaw ? contents : JSON.stringify(contents));
  return path;
}
