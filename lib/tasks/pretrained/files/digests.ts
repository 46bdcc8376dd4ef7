import { createHash } from 'node:crypto';
import { createReadStream } from 'node:fs';

/** The hash of `prefix` and then a file's bytes, in hexadecimal. */
export async function digestOf(path: string, algorithm = 'sha256', prefix = ''): Promise<string> {
  const hash = createHash(algorithm).update(prefix);
  for await (const chunk of createReadStream(path, { highWaterMark: 2 ** 20 })) hash.update(chunk);
  return hash.digest('hex');
}

/** One SHA-256 for the weights: that of their file, or of what `sha256sum` prints for the shards. */
export async function weightsDigest(
  files: readonly string[],
  sha256Of: (file: string) => Promise<string>,
): Promise<string> {
  if (files.length === 1) return sha256Of(files[0]);
  const hash = createHash('sha256');
  for (const file of files) hash.update(`${await sha256Of(file)}  ${file}\n`);
  return hash.digest('hex');
}
