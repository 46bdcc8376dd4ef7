// Writes dist/types, unless it was made from the very sources and packages that are here now.
import { execFileSync } from 'node:child_process';
import { createHash } from 'node:crypto';
import { existsSync, readFileSync, readdirSync, rmSync, writeFileSync } from 'node:fs';
import { createRequire } from 'node:module';

const STAMP = 'dist/types/.sha256';
const SETTINGS = ['tsconfig.json', 'tsconfig.types.json', 'package.json', 'package-lock.json'];

/** @param {string} folder */
const sourcesIn = (folder) =>
  readdirSync(folder, { recursive: true, encoding: 'utf8' })
    .filter((name) => name.endsWith('.ts'))
    .map((name) => `${folder}/${name}`)
    .sort();

/** Of the outputs too, so that one that has gone or changed is made again. */
function fingerprint() {
  const hash = createHash('sha256');
  for (const path of [...SETTINGS.filter(existsSync), ...['lib', 'dist/types'].flatMap(sourcesIn)])
    hash.update(`${path}\0`).update(readFileSync(path));
  return hash.digest('hex');
}

export function buildDeclarations() {
  if (existsSync(STAMP) && readFileSync(STAMP, 'utf8') === fingerprint()) return;
  // tsc would leave the declarations of a source that has gone.
  rmSync('dist/types', { recursive: true, force: true });
  const tsc = createRequire(import.meta.url).resolve('typescript/bin/tsc');
  execFileSync(process.execPath, [tsc, '--project', 'tsconfig.types.json'], { stdio: 'inherit' });
  writeFileSync(STAMP, fingerprint());
}
