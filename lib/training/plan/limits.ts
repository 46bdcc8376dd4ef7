import { BudgetExceededError, ConfigurationError } from '../../errors';
import type { Noise } from '../../noise';
import type { Sampler } from '../../sampling';

/** `sampler`, ending after `steps` batches even where its process has a longer horizon. */
export function limitSampler(sampler: Sampler, steps: number): Sampler {
  if (sampler.steps === steps) return sampler;
  return {
    steps,
    get position() {
      return sampler.position;
    },
    seek: (step) => sampler.seek(step),
    state: () => sampler.state(),
    restore: (state) => sampler.restore(state),
    *[Symbol.iterator]() {
      const batches = sampler[Symbol.iterator]();
      while (sampler.position < steps) yield batches.next().value;
    },
  };
}

/** `noise`, refusing any release that the plan did not pay for. */
export function limitNoise(noise: Noise, steps: number, adaptive: boolean): Noise {
  return {
    get position() {
      return noise.position;
    },
    add(clipped) {
      if (noise.position >= steps) {
        throw new BudgetExceededError(`The plan covers ${steps} steps, and all have been taken.`);
      }
      if (clipped?.adaptive && !adaptive) {
        throw new ConfigurationError(
          'This plan does not pay for the counts that adaptive clipping releases. ' +
            "Set privacy.clipping to 'adaptive', and use plan.clippedGrad.",
        );
      }
      return noise.add(clipped);
    },
    state: () => noise.state(),
    restore: (state) => noise.restore(state),
    dispose: () => noise.dispose(),
  };
}
