import { createHash, randomBytes } from 'node:crypto';
import type { World } from '../../distributed';
import { ConfigurationError } from '../../errors';

const digestOf = (id: string): bigint =>
  createHash('sha256').update(id, 'utf16le').digest().readBigUInt64LE();

/** A user on two ranks would be sampled and clipped twice, and so move a sum by twice the bound. */
export function checkUsersApart(world: World, ids: readonly string[], datasetSize: number): void {
  const own = new Set(ids.map(digestOf));
  // Random padding to a multiple of the public size keeps the shard's size out of the message.
  const length = datasetSize * Math.ceil(own.size / datasetSize);
  const padded = new BigUint64Array(Uint8Array.from(randomBytes(8 * length)).buffer);
  padded.set([...own]);
  padded.sort();
  let shared = false;
  for (let root = 0; root < world.size; root++) {
    const theirs = world.broadcast(padded, root);
    shared ||= root !== world.rank && theirs.some((digest) => own.has(digest));
  }
  if (world.any(shared)) {
    throw new ConfigurationError(
      "With 'sharded' data, all of a user's rows must be on one rank. Divide the data by user id.",
    );
  }
}
