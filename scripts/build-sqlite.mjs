// Builds the ledger's optional driver in a checkout, unless it loads already.
import { spawnSync } from 'node:child_process';
import { nodedir } from './node-headers.mjs';

const probe = "new (require('better-sqlite3'))(':memory:')";
if (spawnSync(process.execPath, ['-e', probe]).status !== 0) {
  console.log('Building SQLite for the ledger, which takes a minute or two');
  const gyp = [
    'node_modules/node-gyp/bin/node-gyp.js',
    'rebuild',
    '--loglevel=error',
    '--jobs=max',
  ];
  const { status, stderr } = spawnSync(
    process.execPath,
    [...gyp, '--directory=node_modules/better-sqlite3', ...nodedir],
    {
      encoding: 'utf8',
      maxBuffer: Infinity,
    },
  );
  if (status !== 0) console.error(stderr);
  process.exitCode = status ?? 1;
}
