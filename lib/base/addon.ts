import { existsSync } from 'node:fs';
import { createRequire } from 'node:module';
import { dirname, join } from 'node:path';
import { InstallationError } from './errors';
import { threadSettings } from './threads';

const load = createRequire(__filename);

/** A local build comes before the one that the package carries for this platform. */
export function addonPath(name: string): string {
  // The package finds its own root by name, from lib/ and from dist/ alike.
  const root = dirname(load.resolve('hushgrad/package.json'));
  const built = join(root, 'build', 'Release', `${name}.node`);
  const prebuilt = join(root, 'prebuilds', `${process.platform}-${process.arch}`, `${name}.node`);
  return !existsSync(built) && existsSync(prebuilt) ? prebuilt : built;
}

function loadAddon(name: string): unknown {
  try {
    return load(addonPath(name));
  } catch (cause) {
    const reason = (cause as Error).message.split('\n')[0];
    throw new InstallationError(
      `hushgrad could not load its ${name} addon (${reason}). Run "npm rebuild hushgrad", or "npm run setup" in a checkout.`,
      { cause },
    );
  }
}

/** The process's threads, which only an addon can use. */
type Pool = object;
let pool: Pool | undefined;

/** Every addon with parallel loops runs them on this pool, so that no two spin against each other. */
function sharedPool(): Pool {
  if (pool) return pool;
  const { size, spin } = threadSettings();
  const threads = loadAddon('threads') as { pool(size: number, spin: number): Pool };
  return (pool = threads.pool(size, Number(spin)));
}

/** Returns a function that loads the addon `name` when first called. `T` describes its exports. */
export function lazyAddon<T>(name: string): () => T {
  let addon: T | undefined;
  return () => {
    if (addon) return addon;
    const loaded = loadAddon(name) as { usePool?(pool: Pool): void };
    loaded.usePool?.(sharedPool());
    return (addon = loaded as T);
  };
}
