import { createRequire } from 'node:module';
import { fileURLToPath } from 'node:url';
import { build } from 'esbuild';

const require = createRequire(import.meta.url);
const here = (path) => fileURLToPath(new URL(path, import.meta.url));

const oneEngine = {
  name: 'one-engine',
  setup({ onResolve }) {
    onResolve({ filter: /^@tensorflow\/tfjs$/ }, () => ({ path: here('tfjs.mjs') }));
    onResolve({ filter: /^@tensorflow\/tfjs-core$/ }, () => ({
      path: require.resolve('@tensorflow/tfjs-core/dist/index.js'),
    }));
  },
};

/** Writes the file that run.mjs loads when it is given a BACKEND. */
export function bundleSuite() {
  return build({
    entryPoints: [here('suite.mjs')],
    outfile: here('../../../../build/conformance.cjs'),
    bundle: true,
    platform: 'node',
    ignoreAnnotations: true,
    keepNames: true,
    logLevel: 'error',
    external: ['jasmine-core'],
    plugins: [oneEngine],
  });
}
