// Copies the built addons to where the tarball carries them. Without a whole set it carries none,
// and every installation builds from source.
import { cpSync, existsSync, rmSync } from 'node:fs';
import { prebuilds, root, shippedAddons } from './prebuilds.mjs';

/** @param {string} name */
const built = (name) => `${root}build/Release/${name}.node`;

rmSync(`${root}prebuilds`, { recursive: true, force: true });
const missing = shippedAddons.filter((name) => !existsSync(built(name)));
if (missing.length > 0) console.error(`No addon is prebuilt, for lack of ${missing.join(', ')}.`);
else for (const name of shippedAddons) cpSync(built(name), `${prebuilds}/${name}.node`);
