import * as tf from '@tensorflow/tfjs';
import type { Clipped } from '../mechanisms/clipping/clipped';
import type { TrainableModel } from './models/model';
import type { Plan } from './plan/plan';

/** The second half of a step: from the clipped sum to the new weights. */
export class Update {
  constructor(
    private readonly model: TrainableModel,
    private readonly plan: Plan,
    private readonly optimizer: tf.Optimizer,
  ) {}

  /** Tries what reads no data, so that whatever must fail does so for free. */
  prepare(): void {
    tf.tidy(() => {
      this.model.penaltyGradients?.();
      this.model.projections();
    });
  }

  /** Use it inside tf.tidy. */
  apply(clipped: Clipped): void {
    const { grads } = this.plan.noise.add(clipped);
    // Regularisers read no data, so they need neither clipping nor noise. The map is changed in
    // place because the optimizer finds the noise's scale by its identity.
    for (const [name, penalty] of Object.entries(this.model.penaltyGradients?.() ?? {})) {
      grads[name] = grads[name].add(penalty);
    }
    this.optimizer.applyGradients(grads as Record<string, tf.Variable>);
    this.constrain();
  }

  constrain(): void {
    tf.tidy(() => this.model.projections().forEach(([variable, value]) => variable.assign(value)));
  }

  dispose(): void {
    this.plan.noise.dispose();
  }
}
