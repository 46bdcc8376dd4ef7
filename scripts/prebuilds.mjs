// Where a package keeps the addons that were built for one platform.
import { fileURLToPath } from 'node:url';

export const root = fileURLToPath(new URL('..', import.meta.url));
export const prebuilds = `${root}prebuilds/${process.platform}-${process.arch}`;

/** These run on any processor of the platform, and between them need every system library. */
export const portableAddons = ['accounting', 'threads', 'dpftrl', 'random', 'lock', 'cpu_baseline'];

/** The CUDA and MPI addons are tied to local installations, so they are never shipped. */
export const shippedAddons = [
  ...portableAddons,
  ...(process.arch === 'x64' ? ['cpu_avx2', 'cpu_avx512'] : []),
];
