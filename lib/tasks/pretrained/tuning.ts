// Which weights of a pretrained model are trained, and how.
import {
  ConfigurationError,
  checkChoice,
  checkInteger,
  checkNumber,
  checkOptions,
  describe,
} from '../../base/errors';
import { type Key, keyOrSecret } from '../../base/random';

/** Low-rank adaptation (Hu et al. 2022): a frozen weight gains (alpha / rank) · B · A. */
export interface Lora {
  readonly kind: 'lora';
  /** By default 8. */
  readonly rank?: number;
  /** By default 16. */
  readonly alpha?: number;
  /** How the names of the adapted layers end, as PEFT's `target_modules`. By default as in PEFT. */
  readonly targets?: readonly string[];
}

const METHODS = ['lora', 'head', 'bias', 'full'] as const;
export type Method = (typeof METHODS)[number];

export interface TuningOptions {
  /** What is trained beside a classifier's head: adapters, nothing, biases or all. By default 'lora'. */
  readonly method?: Method | Lora;
  /** Drops out in training, at the rates in the model's config. By default false. */
  readonly dropout?: boolean;
  /** For the initial values of new weights. By default a fresh secret key. */
  readonly key?: Key;
}

export interface Tuning {
  readonly method: Method;
  /** Undefined under any other method. */
  readonly lora?: Required<Omit<Lora, 'kind'>>;
  readonly dropout: boolean;
  readonly key: Key;
}

function checkLora(method: Lora, usualTargets: readonly string[]): Tuning['lora'] {
  checkOptions('method', method, ['kind', 'rank', 'alpha', 'targets']);
  checkChoice('method.kind', method.kind, ['lora']);
  const { rank = 8, alpha = 16, targets = usualTargets } = method;
  if (!Array.isArray(targets) || !targets.length || targets.some((t) => typeof t !== 'string')) {
    throw new ConfigurationError(
      `method.targets must list names of layers, such as ${describe(usualTargets)}, got ${describe(targets)}.`,
    );
  }
  return {
    rank: checkInteger('method.rank', rank, { min: 1, max: 4096 }),
    alpha: checkNumber('method.alpha', alpha, { above: 0 }),
    targets: [...new Set(targets)],
  };
}

export const TUNING_OPTIONS = ['method', 'dropout', 'key'];

export function checkTuning(options: TuningOptions, usualTargets: readonly string[]): Tuning {
  const { method = 'lora', dropout = false, key } = options;
  const named = typeof method !== 'object';
  const kind = named ? checkChoice('method, unless it is an object,', method, METHODS) : 'lora';
  return {
    method: kind,
    lora: kind === 'lora' ? checkLora(named ? { kind } : method, usualTargets) : undefined,
    dropout: checkChoice('dropout', dropout, [true, false]),
    key: keyOrSecret(key),
  };
}
