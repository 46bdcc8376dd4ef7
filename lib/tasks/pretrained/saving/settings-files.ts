// The JSON files by which transformers and sentence-transformers load a saved model.
import { existsSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { toJson } from '../../../base/json-file';
import { checkSmallFile } from '../files/json';
import * as layout from '../files/layout';
import type { ModelType, Network, TextClassifier } from '../network';
import { DENSE_FOLDER, type Manifest, POOLING_FOLDER } from './format';
import { type Fields, readToRewrite, rewritten } from './python-json';

export type SettingsFiles = Record<string, string | Uint8Array[]>;

/** transformers would find these from config.json, which an adapter's folder lacks. */
const INPUT_CLASSES: Record<ModelType, string> = {
  bert: 'BertTokenizer',
  roberta: 'RobertaTokenizer',
  distilbert: 'DistilBertTokenizer',
  gpt2: 'GPT2Tokenizer',
  llama: 'PreTrainedTokenizerFast',
  vit: 'ViTImageProcessor',
  dinov2: 'BitImageProcessor',
};

export const MODEL_TYPES = Object.keys(INPUT_CLASSES);

/** Paths on the machine that wrote a file, and names of code and files that are not copied. */
const LOCAL = /^(_?name_or_path|\w+_file|auto_map|custom_pipelines|transformers_weights)$/;
/** What a config says of the head that it was saved with. */
const OF_OLD_HEAD =
  /^(id2label|label2id|_?num_labels|problem_type|finetuning_task|sbert_ce_\w+|sentence_transformers)$/;

const without = (fields: Fields, names: RegExp): Fields =>
  Object.fromEntries(Object.entries(fields).filter(([name]) => !names.test(name)));

function fieldsIn(folder: string, name: string): Fields {
  const path = join(folder, name);
  if (!existsSync(path)) return {};
  return without(readToRewrite(path), LOCAL);
}

export function modelConfig(network: Network, base: string, { labels }: Manifest): string {
  const names = network.pooled ? undefined : labels?.map(String);
  return rewritten({
    ...without(fieldsIn(base, layout.CONFIG), OF_OLD_HEAD),
    architectures: [network.className],
    // The older name and the newer. Either may be what a reader goes by.
    torch_dtype: 'float32',
    dtype: 'float32',
    ...(names && {
      id2label: { ...names },
      label2id: Object.fromEntries(names.map((name, id) => [name, id])),
      problem_type: 'single_label_classification',
    }),
  });
}

/** The files in `folder` that make inputs, completed so that they need no config.json. */
export function inputFiles(
  { task, type, pooled }: Network,
  folder: string,
  base: string,
  { maxLength }: Manifest,
): SettingsFiles {
  const has = (name: string): boolean => existsSync(join(folder, name));
  const names = [...layout.INPUT_FILES, ...(has('tokenizer.json') ? [] : layout.VOCABULARY_FILES)];
  const files: SettingsFiles = {};
  for (const name of names.filter(has)) {
    checkSmallFile(join(folder, name));
    files[name] = [readFileSync(join(folder, name))];
  }
  const rewrite = (name: string, defaults: Fields, changes?: Fields): void => {
    const given = Object.entries(fieldsIn(folder, name));
    const kept = given.filter(([field, value]) => value !== null || !(field in defaults));
    files[name] = rewritten({ ...defaults, ...Object.fromEntries(kept), ...changes });
  };

  if (task === 'classify-image') {
    const name = 'preprocessor_config.json';
    const isNamed = fieldsIn(folder, name).feature_extractor_type;
    if (has(name)) rewrite(name, isNamed ? {} : { image_processor_type: INPUT_CLASSES[type] });
    return files;
  }
  // A generator's limit is one of training alone, and would cut its prompts.
  const cuts = task === 'classify' && maxLength !== undefined;
  const limit = (field: string): Fields => (cuts ? { [field]: maxLength } : {});
  rewrite(
    'tokenizer_config.json',
    { tokenizer_class: INPUT_CLASSES[type] },
    limit('model_max_length'),
  );
  if (pooled || has(layout.SENTENCE_CONFIG)) {
    rewrite(layout.SENTENCE_CONFIG, { do_lower_case: false }, limit('max_seq_length'));
  }
  if (task === 'generate') {
    const { bos_token_id, eos_token_id } = fieldsIn(base, layout.CONFIG);
    rewrite('generation_config.json', { bos_token_id, eos_token_id });
  }
  return files;
}

/** In the names from before version 6 of sentence-transformers, which every version reads. */
export function moduleFiles({ pooling, featureWidth, classes }: TextClassifier): SettingsFiles {
  const modules = Object.entries({ Transformer: '', Pooling: POOLING_FOLDER, Dense: DENSE_FOLDER });
  return {
    [layout.MODULES]: toJson(
      modules.map(([kind, path], idx) => ({
        idx,
        name: String(idx),
        path,
        type: `sentence_transformers.models.${kind}`,
      })),
    ),
    [`${POOLING_FOLDER}/${layout.CONFIG}`]: toJson({
      word_embedding_dimension: featureWidth,
      pooling_mode_cls_token: pooling === 'first',
      pooling_mode_mean_tokens: pooling === 'mean',
    }),
    [`${DENSE_FOLDER}/${layout.CONFIG}`]: toJson({
      in_features: featureWidth,
      out_features: classes,
      bias: true,
      activation_function: 'torch.nn.modules.linear.Identity',
    }),
  };
}
