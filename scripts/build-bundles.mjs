// Builds dist/. All entry points share one bundle, which loads each on demand, so that `import` and
// `require` of any of them see the same classes, caches and settings. --types adds declarations.
import { execFileSync } from 'node:child_process';
import { mkdirSync, writeFileSync } from 'node:fs';
import { createRequire } from 'node:module';
import { fileURLToPath } from 'node:url';
import { build } from 'esbuild';

/** Each entry point's name, in lib/ and in dist/. */
const entries = [
  'index',
  'accounting',
  'dpsgd',
  'dpftrl',
  'cuda',
  'auditing',
  'ledger',
  'incentives',
];

process.chdir(fileURLToPath(new URL('..', import.meta.url)));
mkdirSync('dist', { recursive: true });

/** @type {import('esbuild').BuildOptions} */
const common = {
  bundle: true,
  platform: 'node',
  target: 'node20',
  packages: 'external',
  logLevel: 'warning',
};

const loaders = [...entries, 'cli'].map((name) => `exports.${name} = () => require('./${name}');`);
await build({
  ...common,
  stdin: { contents: loaders.join('\n'), resolveDir: 'lib' },
  outfile: 'dist/bundle.js',
});

for (const name of entries) {
  const { metafile } = await build({
    ...common,
    entryPoints: [`lib/${name}.ts`],
    format: 'esm',
    write: false,
    metafile: true,
  });
  const names = Object.values(metafile.outputs)[0].exports.join(', ');
  writeFileSync(`dist/${name}.js`, `module.exports = require('./bundle.js').${name}();\n`);
  writeFileSync(
    `dist/${name}.mjs`,
    `import entry from './${name}.js';\nexport const { ${names} } = entry;\n`,
  );
  for (const extension of ['d.ts', 'd.mts']) {
    writeFileSync(`dist/${name}.${extension}`, `export * from './types/${name}.js';\n`);
  }
}

const command = "#!/usr/bin/env node\nrequire('./bundle.js').cli().main(process.argv);\n";
writeFileSync('dist/cli.js', command, { mode: 0o755 });

if (process.argv.includes('--types')) {
  const tsc = createRequire(import.meta.url).resolve('typescript/bin/tsc');
  execFileSync(process.execPath, [tsc, '--project', 'tsconfig.types.json'], { stdio: 'inherit' });
}
