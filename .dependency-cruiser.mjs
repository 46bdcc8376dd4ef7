/** The folders of lib/, from the top down. Each imports only from itself and those below. */
const layers = ['cli', 'tasks', 'training', 'mechanisms', 'tfjs', 'compiler', 'privacy', 'base'];

/** @type {import('dependency-cruiser').IForbiddenRuleType[]} */
const rules = [
  ...layers.slice(1).map((layer, above) => ({
    name: `${layer}-imports-only-downwards`,
    from: { path: `^lib/${layer}/` },
    to: { path: `^lib/(${layers.slice(0, above + 1).join('|')})/` },
  })),
  { name: 'no-circles', from: {}, to: { circular: true } },
  {
    name: 'compiler-apart-from-privacy',
    from: { path: '^lib/compiler/' },
    to: { path: '^lib/privacy/' },
  },
  {
    name: 'no-tensorflow-below-tfjs',
    from: { path: '^lib/(compiler|privacy|base)/' },
    to: { path: '@tensorflow/' },
  },
  { name: 'entry-points-are-for-users', from: { path: '^lib/' }, to: { path: '^lib/[^/]+$' } },
  {
    name: 'every-folder-is-a-layer',
    from: { path: '^lib/' },
    to: { path: `^lib/(?!(${layers.join('|')})/)[^/]+/` },
  },
  { name: 'no-unresolved-imports', from: {}, to: { couldNotResolve: true, path: '^\\.' } },
];

/** @type {import('dependency-cruiser').IConfiguration} */
export default {
  forbidden: rules.map((rule) => ({ ...rule, severity: 'error' })),
  options: {
    // Imports of types count too.
    tsPreCompilationDeps: true,
    tsConfig: { fileName: 'tsconfig.json' },
    doNotFollow: { path: 'node_modules' },
  },
};
