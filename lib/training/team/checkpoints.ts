import { rm } from 'node:fs/promises';
import type { World } from '../../distributed';
import { FormatError } from '../../errors';
import type { Key } from '../../random';
import { type Checkpoint, openCheckpoint } from '../checkpoint/checkpoint';
import { readCheckpointFile, writeCheckpointFile } from '../checkpoint/file';
import type { RunSettings } from '../checkpoint/settings';

/**
 * Each rank stores its own state, so none ever holds all the noise buffers. Rank 0 writes last, to
 * `path` itself, and that completes the checkpoint. The others take turns between two files, so
 * that the last complete one outlives an attempt at the next.
 */
export class RankCheckpoints {
  /** The file that is part of the last complete checkpoint. */
  private slot = 1;

  constructor(private readonly world: World) {}

  private file(path: string, slot: number): string {
    return `${path}.rank${this.world.rank}${'ab'[slot]}`;
  }

  async open(path: string, settings: RunSettings, key?: Key): Promise<Checkpoint | undefined> {
    const { world } = this;
    // An unseeded key is rank 0's to choose, so only there can it be compared.
    const first = world.rank === 0 ? await openCheckpoint(path, settings, key) : undefined;
    const complete = world.broadcast(first && { step: first.step, hex: first.key.hex });
    if (world.rank === 0) return first;
    let spent = false;
    for (const slot of [0, 1]) {
      const part = (await readCheckpointFile(this.file(path, slot))) as Checkpoint | undefined;
      if (!part) continue;
      if (part.step === complete?.step && part.key.hex === complete.hex) {
        this.slot = slot;
        return part;
      }
      spent ||= part.step > 0;
    }
    if (!complete && !spent) return undefined;
    throw new FormatError(
      `The checkpoint ${path} lacks the file of rank ${complete ? world.rank : 0}. Restore it, or ` +
        'start each rank on the machine it had; starting again is a second run, which spends the budget again.',
    );
  }

  async save(path: string, contents: Checkpoint): Promise<void> {
    const { world, slot } = this;
    if (world.rank > 0) await writeCheckpointFile(this.file(path, 1 - slot), contents);
    world.barrier();
    if (world.rank === 0) await writeCheckpointFile(path, contents);
    world.barrier();
    this.slot = 1 - slot;
    if (world.rank > 0) await rm(this.file(path, slot), { force: true });
  }
}
