import { mkdirSync } from 'node:fs';
import { join } from 'node:path';

/** A file in the folder that all contestants share. */
export function scratchFile(name: string): string {
  const folder = join(__dirname, '..', '..', 'build', 'benchmarks');
  mkdirSync(folder, { recursive: true });
  return join(folder, name);
}
