import * as tf from '@tensorflow/tfjs';
import type { Clipper } from '../mechanisms/clipping';
import type { Clipped } from '../mechanisms/clipping/clipped';
import type { NoiseState } from '../mechanisms/noise';
import {
  type OptimizerState,
  type WeightAverage,
  type WeightAverageState,
  adoptHyperparameters,
  optimizerState,
  restoreOptimizer,
  weightAverage,
} from '../mechanisms/optimizers';
import type { SamplerState } from '../mechanisms/sampling';
import { type StoredWeights, restoreWeights, storeWeights } from './checkpoint/weights';
import type { Dataset } from './data/dataset';
import type { TrainableModel } from './models/model';
import type { Objective } from './models/objective';
import type { Plan } from './plan/plan';
import { Update } from './update';
import type { DrawOptions } from '../tfjs/backends';

/** What shapes a step, beside the plan and the optimizer. */
export interface StepSettings extends DrawOptions {
  readonly views?: number;
  readonly weightAverage?: { decay?: number };
  readonly unsafeStatistics?: boolean;
}

/** What changes a step's speed, its memory and its last bits, and never its ε. */
export interface SpeedSettings {
  readonly chunkSize?: number;
}

/** Everything that a step changes. */
export interface StepState {
  readonly weights: StoredWeights;
  readonly optimizer: OptimizerState;
  readonly sampler: SamplerState;
  readonly noise: NoiseState;
  readonly clipper: ReturnType<Clipper['state']>;
  readonly average?: WeightAverageState;
}

/** Takes private steps: clip, add noise, update. */
export class PrivateStep {
  private readonly clip: Clipper;
  private readonly update: Update;
  private readonly average?: WeightAverage;
  private dataset!: Dataset;

  constructor(
    private readonly model: TrainableModel,
    objective: Objective,
    private readonly plan: Plan,
    private readonly optimizer: tf.Optimizer,
    private readonly settings: StepSettings,
    { chunkSize }: SpeedSettings,
  ) {
    const { variables } = model;
    const { unsafeStatistics, views } = settings;
    this.clip = plan.clippedGrad((...example) => objective.exampleLoss(this.dataset, example), {
      variables,
      chunkSize,
      unsafeStatistics,
      views: views !== undefined,
    });
    this.update = new Update(model, plan, optimizer);
    this.average =
      settings.weightAverage && weightAverage({ ...settings.weightAverage, variables });
  }

  /** Tries each part of a step that reads no data, so that whatever must fail does so for free. */
  prepare(dataset: Dataset): void {
    this.dataset = dataset;
    const { views } = this.settings;
    this.clip.prepare(
      ...dataset.specs.map(({ shape, dtype }, column) => ({
        shape: views && column >= dataset.inputs ? [views, ...shape] : shape,
        dtype,
      })),
    );
    this.update.prepare();
  }

  /** One step on a batch, which may be empty. `rowCounts` divides its rows among users. */
  take(batch: tf.Tensor[], rowCounts?: Int32Array): Clipped['unsafeStatistics'] {
    const { clip } = this;
    let statistics: Clipped['unsafeStatistics'];
    tf.tidy(() => {
      const columns = this.withViews(batch);
      const clipped = rowCounts ? clip.byUser(rowCounts, ...columns) : clip(...columns);
      statistics = clipped.unsafeStatistics;
      this.update.apply(clipped);
    });
    this.average?.update();
    return statistics;
  }

  /** Repeats the targets and the mask for each view of the inputs. */
  private withViews(batch: tf.Tensor[]): tf.Tensor[] {
    const { views } = this.settings;
    if (!views) return batch;
    return batch.map((column, index) => {
      if (index < this.dataset.inputs) return column;
      const [rows, ...shape] = column.shape;
      if (rows === 0) return tf.zeros([0, views, ...shape], column.dtype);
      return column.expandDims(1).tile([1, views, ...shape.map(() => 1)]);
    });
  }

  /** Calls `use` with the weights that the run would end with now. */
  withResult(use: () => void): void {
    if (!this.average) return use();
    this.average.with(() => {
      this.update.constrain();
      use();
    });
  }

  finish(): void {
    if (!this.average) return;
    this.average.apply();
    this.update.constrain();
  }

  state(): StepState {
    return {
      weights: storeWeights(this.model),
      optimizer: optimizerState(this.optimizer),
      sampler: this.plan.sampler.state(),
      noise: this.plan.noise.state(),
      clipper: this.clip.state(),
      average: this.average?.state(),
    };
  }

  restore(state: StepState): void {
    this.plan.sampler.restore(state.sampler);
    this.plan.noise.restore(state.noise);
    this.clip.restore(state.clipper);
    this.average?.restore(state.average!);
    adoptHyperparameters(this.optimizer, state.optimizer.optimizer);
    restoreOptimizer(this.optimizer, state.optimizer);
    restoreWeights(this.model, state.weights);
  }

  dispose(): void {
    this.clip.dispose();
    this.average?.dispose();
    this.update.dispose();
  }
}
