// Uses the prebuilt addons if they load here, and otherwise builds from source.
import { spawnSync } from 'node:child_process';
import { existsSync } from 'node:fs';
import { portableAddons, prebuilds, root } from './prebuilds.mjs';

// A checkout's sources may have changed, and a rebuild is how the CUDA and MPI addons are added.
const mustBuild = existsSync(`${root}lib`) || process.env.npm_command === 'rebuild';

/** In another process, because a binary for another system may crash the one that loads it. */
function prebuiltLoads() {
  const paths = portableAddons.map((name) => `${prebuilds}/${name}.node`);
  const probe = 'for (const path of process.argv.slice(1)) require(path)';
  return spawnSync(process.execPath, ['-e', probe, ...paths]).status === 0;
}

if (mustBuild || !prebuiltLoads()) await import('./build-native.mjs');
