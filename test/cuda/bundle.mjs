// Bundles what a GPU machine runs, so that it needs no TypeScript compiler.
import { createRequire } from 'node:module';
import { fileURLToPath } from 'node:url';
import { build } from 'esbuild';

const require = createRequire(import.meta.url);
const here = (path) => fileURLToPath(new URL(path, import.meta.url));
const common = { bundle: true, platform: 'node', logLevel: 'error' };

await build({
  ...common,
  entryPoints: { checks: here('checks/index.ts'), benchmark: here('../../benchmarks/gpu.ts') },
  outdir: here('../../build/gpu'),
  outExtension: { '.js': '.cjs' },
  external: ['vega', 'vega-lite'],
});

// The file that test/conformance/run.mjs loads when it is given a BACKEND.
await build({
  ...common,
  entryPoints: [here('../conformance/suite.mjs')],
  outfile: here('../../build/conformance.cjs'),
  ignoreAnnotations: true,
  keepNames: true,
  external: ['jasmine-core'],
  plugins: [
    {
      name: 'one-engine',
      setup({ onResolve }) {
        onResolve({ filter: /^@tensorflow\/tfjs$/ }, () => ({
          path: here('../conformance/tfjs.mjs'),
        }));
        onResolve({ filter: /^@tensorflow\/tfjs-core$/ }, () => ({
          path: require.resolve('@tensorflow/tfjs-core/dist/index.js'),
        }));
      },
    },
  ],
});
