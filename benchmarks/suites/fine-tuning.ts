import * as tf from '@tensorflow/tfjs';
import { train } from '../../lib';
import { compileRows } from '../../lib/tfjs/mapped';
import { measure, type Measurement, type Suite } from '../harness/suite';
import { download } from '../workloads/hub';
import {
  type TuningWorkload,
  decoder,
  encoder,
  tokenIds,
  tuning,
  tuningProblem,
} from '../workloads/pretrained';
import { withFlops } from '../workloads/products';
import { prepareSentences, sentencesEpoch } from '../workloads/sentences';
import { onePrivateStep, privateStep, trainOptions } from '../workloads/steps';

const STEPS = [
  tuning('encoder-lora', 'minilm', 'lora', 32),
  tuning('encoder-full', 'minilm', 'full', 32),
  tuning('decoder-lora', 'distilgpt2', 'lora', 8),
];

const pretrained = { heavy: true, prepare: ({ model }: TuningWorkload) => download(model) };

const step: Suite<TuningWorkload> = {
  ...pretrained,
  name: 'finetune',
  description: 'One private step of MiniLM or distilgpt2 on texts of 64 tokens.',
  workloads: STEPS.map(withFlops),
  contestants: [
    { name: 'hushgrad', run: (workload) => privateStep(tuningProblem(workload), workload) },
    { name: 'opacus', script: 'fine_tuning.py' },
    { name: 'opake', script: 'fine_tuning.py' },
    { name: 'not private: pytorch', script: 'fine_tuning.py' },
  ],
  valueName: 'distance from our sum',
};

const sentences: Suite<TuningWorkload> = {
  ...pretrained,
  name: 'sentences',
  description:
    'An epoch of encoder-lora on 8,530 review sentences of at most 64 tokens, in Poisson batches of 32. ' +
    "Ours includes train's set-up; the peer is warmed up, and pads each batch to its longest.",
  workloads: [{ ...STEPS[0], name: 'reviews' }],
  needsPeers: true,
  prepare: (workload) => download(workload.model).then(() => prepareSentences(workload)),
  contestants: [
    { name: 'hushgrad', run: sentencesEpoch },
    { name: 'fastest private peer', script: 'sentences.py' },
  ],
  valueName: 'distance from our sum',
};

async function forwardPass(workload: TuningWorkload): Promise<Measurement> {
  const [model, ids] = [encoder(workload), tokenIds(workload)];
  const predict = compileRows((inputs) => [model.apply(inputs, { training: false })]);
  const meanLogit = (): number =>
    predict([ids, tf.onesLike(ids)])[0]
      .abs()
      .mean()
      .dataSync()[0];
  return measure(() => tf.tidy(meanLogit), { warmups: 1, runs: workload.runs });
}

const forward: Suite<TuningWorkload> = {
  ...pretrained,
  name: 'forward',
  description: "The compiled forward pass of MiniLM's classifier, on 32 texts of 64 tokens.",
  workloads: [tuning('minilm', 'minilm', 'full', 32)],
  contestants: [
    { name: 'hushgrad', run: forwardPass },
    { name: 'pytorch', script: 'fine_tuning.py' },
  ],
  valueName: 'mean size of a logit',
};

/** Every text is in every batch, so the second step does the same arithmetic as the first. */
async function firstSteps(workload: TuningWorkload): Promise<Measurement> {
  const { batchSize, tokens } = workload;
  const [model, ids] = [decoder(workload), tokenIds({ ...workload, tokens: tokens + 1 })];
  const data = { x: ids.slice(0, [-1, tokens]), y: ids.slice([0, 1]) };
  const times = [performance.now()];
  const onStep = (): number => times.push(performance.now());
  await train(model.body, data, {
    ...trainOptions(batchSize, batchSize),
    loss: model.headLoss,
    steps: 2,
    onStep,
  });
  const [first, second] = [times[1] - times[0], times[2] - times[1]];
  return { millis: [first], value: first - second };
}

const gpt2: Suite<TuningWorkload> = {
  ...pretrained,
  name: 'gpt2',
  description:
    "GPT-2 small with LoRA, from loaded to the end of train's first step. " +
    "That less the second step's time is the set-up: pricing, tracing and compiling.",
  workloads: [tuning('8x64', 'gpt2', 'lora', 8), tuning('4x512', 'gpt2', 'lora', 4, 512)],
  contestants: [{ name: 'hushgrad', run: firstSteps }],
  valueName: 'ms of set-up',
};

const memory: Suite<TuningWorkload> = {
  ...pretrained,
  name: 'memory',
  description: 'The peak memory of the first of those steps, at a small and a large batch.',
  workloads: STEPS.flatMap((workload) =>
    [32, 2048].map((batchSize) => ({
      ...workload,
      name: `${batchSize}-${workload.name}`,
      batchSize,
    })),
  ),
  contestants: [
    { name: 'hushgrad', run: (workload) => onePrivateStep(tuningProblem(workload), workload) },
  ],
};

export const suites: Suite[] = [step, sentences, forward, gpt2, memory];
