import { basename } from 'node:path';
import { buildSync } from 'esbuild';
import { scratchFile } from './scratch';

const built = new Set<string>();

/**
 * Bundles a file as the package itself is bundled, so that no TypeScript loader adds to a
 * contestant's time or memory. The result lies as deep as a suite does: `__dirname/../..` is the root.
 */
export function bundled(file: string): string {
  const outfile = scratchFile(`${basename(file, '.ts')}.cjs`);
  if (!built.has(file)) {
    buildSync({
      entryPoints: [file],
      outfile,
      bundle: true,
      platform: 'node',
      target: 'node20',
      packages: 'external',
    });
  }
  built.add(file);
  return outfile;
}
