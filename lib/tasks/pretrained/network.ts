// From a model's folder to a network for a task, by the model_type in its config.json.
import { join } from 'node:path';
import { ConfigurationError, checkChoice, checkInteger, checkOptions } from '../../base/errors';
import type {
  Architecture,
  Decoder,
  Encoder,
  ImageEncoder,
  Limits,
  TextEncoder,
} from './architectures/architecture';
import { bert } from './architectures/bert';
import { dinov2 } from './architectures/dinov2';
import { distilbert } from './architectures/distilbert';
import { gpt2 } from './architectures/gpt2';
import { llama } from './architectures/llama';
import { roberta } from './architectures/roberta';
import { vit } from './architectures/vit';
import { Config } from './config';
import {
  type Classifier,
  type LanguageModel,
  checkImages,
  checkTexts,
  classifier,
  languageModel,
  pooledHead,
  usualHead,
} from './heads';
import { type Pooling, resolvePooling } from './pooling';
import { TUNING_OPTIONS, type Tuning, type TuningOptions, checkTuning } from './tuning';
import { type Loaded, Weights } from './weights';

const ARCHITECTURES = {
  classify: { bert, roberta, distilbert },
  generate: { gpt2, llama },
  'classify-image': { vit, dinov2 },
};

export type Task = keyof typeof ARCHITECTURES;
export type ModelType = { [T in Task]: keyof (typeof ARCHITECTURES)[T] }[Task];

const TASKS = Object.keys(ARCHITECTURES) as Task[];
const typesFor = (task: Task): ModelType[] => Object.keys(ARCHITECTURES[task]) as ModelType[];

export interface NetworkOptions<T extends Task = Task> extends TuningOptions {
  readonly task: T;
  /** For a classifier, which needs it. */
  readonly classes?: number;
  /** For 'classify'. By default what the folder declares, or else 'first'. */
  readonly pooling?: Pooling;
  /** Starts a classifier from the stored head of transformers' class, if it has that many classes. By default false. */
  readonly keepHead?: boolean;
}

interface Common extends Loaded, Limits {
  readonly type: ModelType;
  /** The transformers class that has the weights by their `savedName`. For a pooled classifier, the base model. */
  readonly className: string;
  readonly tuning: Tuning;
  /** Undefined unless the task is 'classify'. */
  readonly pooling?: Pooling;
  /** Whether the head is one layer on pooled states, as in sentence-transformers, and not that of transformers. */
  readonly pooled: boolean;
}

interface Classifying extends Omit<Classifier, 'variables'>, Common {
  readonly classes: number;
  /** Whether the head started as the stored one. */
  readonly keptHead: boolean;
}

export interface TextClassifier extends Classifying, Pick<TextEncoder, 'tokenTypes'> {
  readonly task: 'classify';
  readonly pooling: Pooling;
}

export interface ImageClassifier extends Classifying, Pick<ImageEncoder, 'imageSize' | 'anySize'> {
  readonly task: 'classify-image';
}

export interface TextGenerator extends Omit<LanguageModel, 'variables'>, Common {
  readonly task: 'generate';
}

export type Network = TextClassifier | ImageClassifier | TextGenerator;

/** What all tasks' options and the folder's config come to. */
interface Request {
  readonly folder: string;
  readonly config: Config;
  readonly type: ModelType;
  readonly options: NetworkOptions;
}

/** Reads the weights. `finish` adds the task's own, and `ending` completes the name of the class. */
function load<Body extends Limits, Made>(
  { folder, config, type, options }: Request,
  ending: string,
  pooling: Pick<Common, 'pooling' | 'pooled'>,
  finish: (weights: Weights, body: Body) => Made,
): [Body, Made, Common] {
  const { task } = options;
  const architecture = (ARCHITECTURES[task] as Record<string, unknown>)[type] as Architecture<
    unknown,
    Body
  >;
  const tuning = checkTuning(options, architecture.targets);
  const read = config.read(architecture.settings, architecture.implemented);
  const naming = { ...architecture, bare: pooling.pooled };
  const [[body, made], loaded] = Weights.load(folder, naming, tuning, (weights) => {
    const built = architecture.build(weights, read);
    return [built, finish(weights, built)] as const;
  });
  const common = {
    ...loaded,
    ...pooling,
    type,
    tuning,
    className: architecture.family + (pooling.pooled ? 'Model' : ending),
    positions: body.positions,
    vocabulary: body.vocabulary,
  };
  return [body, made, common];
}

function loadClassifier<Body extends Encoder>(
  request: Request,
  ending: string,
  pooling: Pick<Common, 'pooling' | 'pooled'>,
  check: (
    inputs: Parameters<Classifier['features']>[0],
    positions: number,
  ) => ReturnType<typeof checkTexts>,
): [Body, Classifying] {
  const { options } = request;
  const classes = checkInteger('classes', options.classes, { min: 2, max: 2 ** 16 });
  const keep = checkChoice('keepHead', options.keepHead ?? false, [true, false]);
  const [body, head, common] = load(request, ending, pooling, (weights, encoder: Body) =>
    pooling.pooled
      ? pooledHead(weights, encoder, classes, pooling.pooling!)
      : usualHead(weights, encoder, classes, keep),
  );
  const model = classifier(
    body,
    head,
    (inputs) => check(inputs, body.positions),
    common,
    common.tuning.dropout,
  );
  return [body, { ...model, ...common, classes, keptHead: head.kept }];
}

function refuse(options: NetworkOptions, ...names: (keyof NetworkOptions)[]): void {
  // A flag that is off asks for nothing.
  const given = names.find((name) => options[name] !== undefined && options[name] !== false);
  if (given)
    throw new ConfigurationError(
      `${given} does not apply to the task '${options.task}'. Remove it.`,
    );
}

const LOADERS: { [T in Task]: (request: Request) => Extract<Network, { task: T }> } = {
  classify(request) {
    const pooling = resolvePooling(request.folder, request.options.pooling);
    const [{ tokenTypes }, model] = loadClassifier<TextEncoder>(
      request,
      'ForSequenceClassification',
      pooling,
      checkTexts,
    );
    return { ...model, ...pooling, task: 'classify', tokenTypes };
  },
  'classify-image'(request) {
    refuse(request.options, 'pooling');
    const [{ imageSize, anySize }, model] = loadClassifier<ImageEncoder>(
      request,
      'ForImageClassification',
      { pooled: false },
      checkImages,
    );
    return { ...model, task: 'classify-image', imageSize, anySize };
  },
  generate(request) {
    refuse(request.options, 'classes', 'pooling', 'keepHead');
    if (request.options.method === 'head') {
      throw new ConfigurationError(
        "method is 'head', but a model that generates gets no new head. Use 'lora', 'bias' or 'full'.",
      );
    }
    const ending = request.type === 'gpt2' ? 'LMHeadModel' : 'ForCausalLM';
    const [decoder, , common] = load<Decoder, void>(request, ending, { pooled: false }, () => {});
    return {
      ...languageModel(decoder, common, common.tuning.dropout),
      ...common,
      task: 'generate',
    };
  },
};

/** The model in `folder`, on the active backend. If loading fails, no tensor is left. */
export function loadNetwork<T extends Task>(
  folder: string,
  options: NetworkOptions<T>,
): Extract<Network, { task: T }> {
  checkOptions('loadNetwork', options, [
    'task',
    'classes',
    'pooling',
    'keepHead',
    ...TUNING_OPTIONS,
  ]);
  checkChoice('task', options.task, TASKS);
  const config = new Config(join(folder, 'config.json'));
  const type = config.type(TASKS.flatMap(typesFor));
  const own = TASKS.find((task) => typesFor(task).includes(type));
  if (own !== options.task) {
    throw new ConfigurationError(
      `A model of type '${type}' cannot do the task '${options.task}'. Use the task '${own}', ` +
        `or a model of type ${typesFor(options.task)
          .map((each) => `'${each}'`)
          .join(' or ')}.`,
    );
  }
  return LOADERS[options.task]({ folder, config, type, options });
}
