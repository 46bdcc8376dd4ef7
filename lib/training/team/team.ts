import { createHash } from 'node:crypto';
import * as tf from '@tensorflow/tfjs';
import type { World } from '../../distributed';
import { ConfigurationError } from '../../errors';
import { type Key, exportKey, importKey } from '../../random';
import { type RunSettings, differences } from '../checkpoint/settings';
import type { Trainee } from '../model';
import type { TrainOptions } from '../options';
import { RankCheckpoints } from './checkpoints';
import type { DistributedOptions } from './options';
import { checkUsersApart } from './shards';

function refuse(difference: string): never {
  throw new ConfigurationError(`The ranks do not agree: ${difference}.`);
}

const weightsOf = ({ variables, frozen }: Trainee): tf.Variable[] => [...variables, ...frozen];

/** The ranks of one run. Every rank calls the same methods in the same order. */
export class Team {
  readonly data: Required<DistributedOptions>['data'];
  readonly checkpoints: RankCheckpoints;
  private stoppable = false;

  constructor(
    readonly world: World,
    private readonly options: TrainOptions,
  ) {
    this.data = options.distributed?.data ?? 'replicated';
    this.checkpoints = new RankCheckpoints(world);
  }

  /** Compares all that decides the plan, or the order of the collectives. */
  agreeOnSettings(settings: RunSettings, unit: string): void {
    const { checkpoint, signal } = this.options;
    const saving = checkpoint ? `every ${checkpoint.everySteps ?? 'epoch'}` : 'not set';
    const all = this.world.gather<RunSettings>({ ...settings, unit, checkpoint: saving });
    all.forEach((theirs, rank) => {
      const changed = differences(all[0], theirs);
      if (changed.length > 0) refuse(`from rank 0 to rank ${rank}, ${changed.join('; ')}`);
    });
    this.stoppable = this.world.any(signal !== undefined);
  }

  /** Rank 0's result, since a Monte Carlo bound or an optimised strategy can differ by machine. */
  async decide<T>(work: () => Promise<T>): Promise<T> {
    return this.world.broadcast(this.world.rank === 0 ? await work() : undefined);
  }

  /** Rank 0's key. A seed that another rank was given must be the same one. */
  commonKey(own: Key): Key {
    const key = this.world.broadcast(exportKey(own));
    const given = this.options.key;
    if (this.world.any(given?.seeded === true && exportKey(given).hex !== key.hex)) {
      refuse('their keys differ. Give all the same key, or none');
    }
    return importKey(key);
  }

  /** `digest` is of this rank's data. */
  agreeOnData(digest: string, userIds: readonly string[] | undefined, datasetSize: number): void {
    const distinct = new Set(this.world.gather(digest)).size;
    if (this.data !== 'sharded') {
      if (distinct > 1) refuse("their data differs. For shards, set distributed.data to 'sharded'");
    } else if (distinct < this.world.size) {
      throw new ConfigurationError(
        "Two ranks have the same data, or the same fingerprint, but 'sharded' data must have each " +
          "record on one rank only. Give each rank its own part, or use 'replicated'.",
      );
    } else if (userIds) {
      checkUsersApart(this.world, userIds, datasetSize);
    }
  }

  /** Random initialisers differ by process, so all start from rank 0's weights. */
  copyWeights(model: Trainee): void {
    for (const weight of weightsOf(model)) {
      const values = this.world.broadcast(weight.dataSync());
      tf.tidy(() => void weight.assign(tf.tensor(values, weight.shape, weight.dtype)));
    }
  }

  /** The last check before the first step, on what each rank really holds. */
  agreeOnStart(model: Trainee, key: Key, plan: object): void {
    const hash = createHash('sha256').update(JSON.stringify([exportKey(key), plan]));
    for (const weight of weightsOf(model)) hash.update(weight.dataSync());
    if (new Set(this.world.gather(hash.digest('hex'))).size > 1) {
      refuse('their plans, keys or initial weights differ');
    }
  }

  /** The records that this rank clips, of those that its sampler drew. */
  shareOf(drawn: Int32Array): Int32Array {
    return this.data === 'replicated' ? drawn.slice(...this.world.span(drawn.length)) : drawn;
  }

  /** A signal on any rank stops all at the same step. */
  stopped(): boolean {
    return this.stoppable && this.world.any(this.options.signal?.aborted ?? false);
  }
}
