import js from '@eslint/js';
import globals from 'globals';
import ts from 'typescript-eslint';

/** The folders of lib/, from the top layer down. A folder imports only from its own layer or below. */
const layers = [
  ['cli'],
  ['report-page'],
  ['training'],
  ['auditing', 'ledger', 'incentives'],
  ['clipping', 'noise', 'distributed', 'sampling', 'optimizers', 'layers'],
  ['accounting', 'transform'],
  ['strategies', 'backend'],
  ['graph', 'data'],
  ['random', 'native', 'errors', 'charts'],
];

export default ts.config(
  { ignores: ['build', 'dist', 'out', '**/.venv'] },
  js.configs.recommended,
  ts.configs.recommended,
  { languageOptions: { globals: globals.node } },
  { files: ['test/**'], languageOptions: { globals: globals.jest } },
  {
    files: ['{lib,examples,benchmarks}/**/*.ts'],
    rules: {
      '@typescript-eslint/explicit-function-return-type': ['error', { allowExpressions: true }],
    },
  },
  // Only as many steps up as leave the folder, since a folder may hold another of a layer's name.
  layers.slice(1).flatMap((folders, above) =>
    [1, 2, 3].map((depth) => ({
      files: folders.map((folder) => `lib/${folder}/${'*/'.repeat(depth - 1)}*`),
      rules: {
        'no-restricted-imports': [
          'error',
          {
            patterns: [
              {
                regex: `^(\\.\\./){${depth}}(${layers
                  .slice(0, above + 1)
                  .flat()
                  .join('|')})(/|$)`,
              },
            ],
          },
        ],
      },
    })),
  ),
);
