import { createHash } from 'node:crypto';
import * as tf from '@tensorflow/tfjs';
import type { World } from '../../mechanisms/mpi';
import { ConfigurationError } from '../../base/errors';
import { describeOptimizer, optimizerDigest } from '../../mechanisms/optimizers';
import { type Key, exportKey, importKey } from '../../base/random';
import { type RunSettings, differences } from '../checkpoint/settings';
import type { Dataset } from '../data/dataset';
import type { Trainee } from '../models/model';
import type { TrainOptions } from '../options';
import type { DistributedOptions } from './options';
import { checkRowsApart, checkUsersApart } from './shards';

function refuse(difference: string): never {
  throw new ConfigurationError(`The ranks do not agree: ${difference}.`);
}

const weightsOf = ({ variables, frozen }: Trainee): tf.Variable[] => [...variables, ...frozen];

/** Of a weight's norm. */
const ROUNDING = 1e-4;

function digestOf(model: Trainee, context = ''): string {
  const hash = createHash('sha256').update(context);
  for (const weight of weightsOf(model)) hash.update(weight.dataSync());
  return hash.digest('hex');
}

function isFar(own: tf.TypedArray, first: tf.TypedArray): boolean {
  let [distance, norm] = [0, 0];
  first.forEach((value, i) => {
    if (!Object.is(value, own[i])) distance += (value - own[i]) ** 2;
    if (Number.isFinite(value)) norm += value ** 2;
  });
  return !(distance <= ROUNDING ** 2 * norm);
}

function assign(weight: tf.Variable, values: tf.TypedArray): void {
  tf.tidy(() => void weight.assign(tf.tensor(values, weight.shape, weight.dtype)));
}

/** The ranks of one run. Every rank calls the same methods in the same order. */
export class Team {
  readonly data: Required<DistributedOptions>['data'];
  /** Whether any rank's own code may stop the run, or change it, between two steps. */
  private steered = false;

  constructor(
    readonly world: World,
    private readonly options: TrainOptions,
  ) {
    this.data = options.distributed?.data ?? 'replicated';
  }

  get layout(): { ranks: number; data: string } {
    return { ranks: this.world.size, data: this.data };
  }

  /** Compares all that decides the plan, or the order of the collectives. */
  agreeOnSettings(settings: RunSettings): void {
    const { checkpoint, signal, onStep } = this.options;
    const saving = checkpoint ? `every ${checkpoint.everySteps ?? 'epoch'}` : 'not set';
    const all = this.world.gather<RunSettings>({ ...settings, checkpoint: saving });
    all.forEach((theirs, rank) => {
      const changed = differences(all[0], theirs);
      if (changed.length > 0) refuse(`from rank 0 to rank ${rank}, ${changed.join('; ')}`);
    });
    this.steered = this.world.any(signal !== undefined || onStep !== undefined);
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
  async agreeOnData(
    digest: string,
    dataset: Dataset,
    userIds: readonly string[] | undefined,
    datasetSize: number,
  ): Promise<void> {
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
    } else {
      await checkRowsApart(this.world, dataset, datasetSize, this.options.signal);
    }
  }

  /** Random initialisers differ by process, so all start from rank 0's weights. */
  copyWeights(model: Trainee): void {
    for (const weight of weightsOf(model)) {
      assign(weight, this.world.broadcast(weight.dataSync()));
    }
  }

  private same(text: string): boolean {
    return new Set(this.world.gather(text)).size === 1;
  }

  /** The last check before the first step, on what each rank really holds. */
  agreeOnStart(model: Trainee, optimizer: tf.Optimizer, key: Key, plan: object): void {
    if (!this.same(digestOf(model, JSON.stringify([exportKey(key), plan])))) {
      refuse('their plans, keys or initial weights differ');
    }
    if (!this.same(optimizerDigest(optimizer))) {
      refuse('their optimizers have taken different steps. Give every rank a new one');
    }
  }

  /** Ranks on different processors can round apart, which is mended. More than that is an error. */
  agreeOnWeights(model: Trainee): void {
    if (this.same(digestOf(model))) return;
    const weights = weightsOf(model);
    const first = weights.map((weight) => this.world.broadcast(weight.dataSync()));
    if (this.world.any(weights.some((weight, i) => isFar(weight.dataSync(), first[i])))) {
      refuse('their weights have moved apart. Whatever changes the model must do so on every rank');
    }
    weights.forEach((weight, i) => assign(weight, first[i]));
  }

  /** The records that this rank clips, of those that its sampler drew. */
  shareOf(drawn: Int32Array): Int32Array {
    return this.data === 'replicated' ? drawn.slice(...this.world.span(drawn.length)) : drawn;
  }

  agreeOnOptimizer(optimizer: tf.Optimizer): void {
    const all = this.world.gather(JSON.stringify(describeOptimizer(optimizer)));
    const other = all.findIndex((theirs) => theirs !== all[0]);
    if (other < 0) return;
    refuse(
      `rank 0 has the optimizer ${all[0]}, and rank ${other} has ${all[other]}. Change the ` +
        'learning rate on every rank',
    );
  }

  /** A signal on any rank stops all at the same step. Otherwise all must take the same one. */
  stopped(optimizer: tf.Optimizer): boolean {
    if (!this.steered) return false;
    this.agreeOnOptimizer(optimizer);
    return this.world.any(this.options.signal?.aborted ?? false);
  }
}
