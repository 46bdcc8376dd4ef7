// PEFT's adapter_config.json, written and read.
import { join } from 'node:path';
import { z } from 'zod';
import { UnsupportedModelError, describe } from '../../../base/errors';
import { toJson } from '../../../base/json-file';
import { readSettings } from '../files/json';
import { ADAPTER_CONFIG } from '../files/layout';
import type { ResolvedModel } from '../files/resolve';
import type { Network, Task } from '../network';
import { adapterParts } from './tensors';

/** PEFT has no task for images. It then finds the class from `auto_mapping`. */
const TASK_TYPES = { classify: 'SEQ_CLS', generate: 'CAUSAL_LM', 'classify-image': null } as const;

/** PEFT always adds a module called classifier, and cannot save one inside another. */
const moduleOf = (parameter: string): string => parameter.replace(/^(classifier)\..*|\.\w+$/, '$1');

export function adapterConfig(network: Network, base: ResolvedModel): string {
  const { rank, alpha } = network.tuning.lora!;
  const adapters = [...network.adapters.values()];
  const heads = adapterParts(network).filter(({ role }) => role === 'head');
  return toJson({
    peft_type: 'LORA',
    task_type: network.pooled ? 'FEATURE_EXTRACTION' : TASK_TYPES[network.task],
    auto_mapping: { base_model_class: network.className, parent_library: 'transformers' },
    // PEFT would look for a relative path from wherever it is run.
    base_model_name_or_path: base.commit ? base.name : base.folder,
    revision: base.commit ?? null,
    r: rank,
    lora_alpha: alpha,
    lora_dropout: 0,
    bias: 'none',
    fan_in_fan_out: adapters.some(({ layout }) => layout === 'in-out'),
    // Whole names, since an ending might match a layer in PEFT that has no adapter here.
    target_modules: adapters.map(({ moduleName }) => moduleName),
    modules_to_save: heads.length
      ? [...new Set(heads.map((part) => moduleOf(part.moduleName)))]
      : null,
    inference_mode: true,
  });
}

const READ = z.looseObject({
  base_model_name_or_path: z.string().nullish(),
  revision: z.string().nullish(),
  r: z.int().min(1).max(4096).default(8),
  lora_alpha: z.number().positive().default(8),
  use_rslora: z.boolean().default(false),
});

/** The other ways to start an adapter change the base model's weights too. */
const IMPLEMENTED: Record<string, readonly unknown[]> = {
  peft_type: ['LORA'],
  task_type: [undefined, null, 'SEQ_CLS', 'CAUSAL_LM', 'FEATURE_EXTRACTION'],
  bias: [undefined, 'none'],
  init_lora_weights: [undefined, true, false, 'gaussian', 'eva', 'orthogonal'],
};

/** These change no output, or only choose which tensors there are, which the file itself shows. */
const INERT = [
  'auto_mapping',
  'eva_config',
  'exclude_modules',
  'fan_in_fan_out',
  'inference_mode',
  'layers_pattern',
  'layers_to_transform',
  'lora_dropout',
  'megatron_core',
  'modules_to_save',
  'peft_version',
  'qalora_group_size',
  'runtime_config',
  'target_modules',
];

const isOff = (value: unknown): boolean =>
  value === null || value === false || (typeof value === 'object' && !Object.keys(value).length);

export interface AdapterSettings {
  readonly base?: string;
  readonly revision?: string;
  readonly task?: Task;
  readonly rank: number;
  readonly alpha: number;
}

/** A setting that is not known here is refused if it is on, as PEFT gains one with most releases. */
export function readAdapterConfig(folder: string): AdapterSettings {
  const path = join(folder, ADAPTER_CONFIG);
  const config = readSettings(path, READ, "the settings of PEFT's adapter");
  for (const name of new Set([...Object.keys(IMPLEMENTED), ...Object.keys(config)])) {
    const value = config[name];
    const fits = Object.hasOwn(IMPLEMENTED, name)
      ? IMPLEMENTED[name].includes(value)
      : Object.hasOwn(READ.shape, name) || INERT.includes(name) || isOff(value);
    if (fits) continue;
    throw new UnsupportedModelError(
      `${path} has ${name.slice(0, 100)} = ${describe(value)}, which is not implemented. ` +
        "Merge the adapter into its model with PEFT's merge_and_unload, and load the result.",
    );
  }
  return {
    base: config.base_model_name_or_path || undefined,
    revision: config.revision ?? undefined,
    task: (['classify', 'generate'] as const).find((task) => TASK_TYPES[task] === config.task_type),
    rank: config.r,
    // Rank-stabilised LoRA scales by alpha / √rank.
    alpha: config.lora_alpha * (config.use_rslora ? Math.sqrt(config.r) : 1),
  };
}
