import type { Suite } from '../harness/suite';
import { download } from '../workloads/hub';
import { type TuningWorkload, tuning, tuningProblem } from '../workloads/pretrained';
import { withFlops } from '../workloads/products';
import { onePrivateStep, privateStep } from '../workloads/steps';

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
  ],
  valueName: 'distance from our sum',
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

export const suites: Suite[] = [step, memory];
