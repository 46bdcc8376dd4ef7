// Compares a real model of each type with transformers: its logits, its clipped sum against PyTorch's
// loop over examples, and its greedy texts. Arguments choose the cases whose names contain one of them.
import { execFileSync } from 'node:child_process';
import { mkdtempSync, readFileSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { isDeepStrictEqual } from 'node:util';
import * as tf from '@tensorflow/tfjs';
import { python } from '../../benchmarks/harness/peers';
import { clippedGrad } from '../../lib/mechanisms/clipping';
import { type StoredWeights, openWeights } from '../../lib/tasks/pretrained/files/open-weights';
import { generateTokens } from '../../lib/tasks/pretrained/generation';
import { type Network, type Task, loadNetwork } from '../../lib/tasks/pretrained/network';
import { crossEntropy } from '../../lib/tfjs/fused';

type Case = [model: string, task: Task, method: 'lora' | 'full', head: 'stored' | 'new' | 'mean'];

const CASES: Case[] = [
  ['sentence-transformers/all-MiniLM-L6-v2', 'classify', 'lora', 'mean'],
  ['sentence-transformers/all-MiniLM-L6-v2', 'classify', 'full', 'mean'],
  ['FacebookAI/roberta-base', 'classify', 'lora', 'new'],
  ['distilbert/distilbert-base-uncased-finetuned-sst-2-english', 'classify', 'lora', 'stored'],
  ['distilbert/distilgpt2', 'generate', 'lora', 'stored'],
  ['distilbert/distilgpt2', 'generate', 'full', 'stored'],
  ['HuggingFaceTB/SmolLM2-135M-Instruct', 'generate', 'lora', 'stored'],
  ['google/vit-base-patch16-224', 'classify-image', 'lora', 'stored'],
  ['facebook/dinov2-small', 'classify-image', 'lora', 'new'],
  ['facebook/dinov2-small', 'classify-image', 'full', 'new'],
];
/** For the largest difference in a logit, and for the clipped sum's error relative to its norm. */
const TOLERANCE = 1e-3;

interface Facts {
  folder: string;
  clipNorm: number;
  inputs: number;
  classes: number;
  prompts: number[][];
  greedy: number[][];
}

const scalar = (compute: () => tf.Tensor): number => tf.tidy(() => compute().dataSync()[0]);

function logitsOf(network: Network, batch: tf.Tensor[]): tf.Tensor {
  const mode = { training: true };
  return network.task === 'generate'
    ? network.apply(batch[0], mode)
    : network.apply(batch.slice(0, -1), mode);
}

function logitError(network: Network, batch: tf.Tensor[], expected: StoredWeights): number {
  return scalar(() => {
    const errors = tf.unstack(logitsOf(network, batch)).map((own, i) => {
      const wanted = expected.read(`logits ${i}`);
      return own.slice(0, wanted.shape).sub(wanted).abs().max();
    });
    return tf.stack(errors).max();
  });
}

function sumError(
  network: Network,
  batch: tf.Tensor[],
  expected: StoredWeights,
  clipNorm: number,
): number {
  const parts = [...network.parts.values()].filter(({ variable }) => variable.trainable);
  const summed = expected.names.filter((name) => name.startsWith('sum '));
  if (parts.length !== summed.length) return Infinity;
  const loss = (...rows: tf.Tensor[]): tf.Tensor =>
    network.task === 'generate'
      ? network.nextTokenLoss(rows[0], rows[1], { training: true }).sum()
      : crossEntropy(logitsOf(network, rows), rows.at(-1)!).sum();
  const clip = clippedGrad(loss, { variables: parts.map(({ variable }) => variable), clipNorm });
  const { grads } = clip(...batch);
  clip.dispose();
  let [error, size] = [0, 0];
  for (const { variable, moduleName } of parts) {
    const wanted = expected.read(`sum ${moduleName}`);
    error += scalar(() => grads[variable.name].sub(wanted).square().sum());
    size += scalar(() => wanted.square().sum());
    tf.dispose([wanted, grads[variable.name]]);
  }
  return Math.sqrt(error / size);
}

async function check([model, task, method, head]: Case, scratch: string): Promise<boolean> {
  execFileSync(python, [join(__dirname, 'outputs.py'), model, task, method, head, scratch], {
    env: { ...process.env, HF_HUB_DISABLE_PROGRESS_BARS: '1' },
    stdio: 'inherit',
  });
  const facts = JSON.parse(readFileSync(join(scratch, 'facts.json'), 'utf8')) as Facts;
  const expected = openWeights(scratch);
  const classifying =
    task === 'generate' ? {} : { classes: facts.classes, keepHead: head === 'stored' };
  const network = loadNetwork(facts.folder, { task, method, ...classifying });
  for (const { variable, moduleName } of network.parts.values()) {
    const name = `weight ${moduleName}`;
    if (expected.shapeOf(name)) tf.tidy(() => variable.assign(expected.read(name)));
  }
  const batch = tf.tidy(() =>
    Array.from({ length: facts.inputs }, (_, i) => expected.read(`input ${i}`)).map((x) =>
      x.rank === 4 ? x : x.toInt(),
    ),
  );

  const [logits, sum] = [
    logitError(network, batch, expected),
    sumError(network, batch, expected, facts.clipNorm),
  ];
  const texts =
    network.task === 'generate' &&
    (await generateTokens(network, facts.prompts, { temperature: 0, maxNewTokens: 20 }));
  const isSame = !texts || isDeepStrictEqual(texts, facts.greedy);
  const passes = logits < TOLERANCE && sum < TOLERANCE && isSame;
  console.log(
    `${passes ? 'ok  ' : 'FAIL'} ${model}, ${method}: logits within ${logits.toExponential(1)}, ` +
      `clipped sum within ${sum.toExponential(1)}${texts ? `, greedy texts ${isSame ? 'equal' : 'differ'}` : ''}`,
  );
  tf.dispose(batch);
  network.dispose();
  expected.close();
  return passes;
}

async function main(): Promise<void> {
  const wanted = process.argv.slice(2);
  const chosen = CASES.filter(
    (each) => !wanted.length || wanted.some((part) => each.join(' ').includes(part)),
  );
  if (!chosen.length) throw new Error(`No case has ${wanted.join(' or ')} in its name.`);
  process.on('warning', (warning) => {
    if (warning.name === 'HushgradWarning') process.exitCode = 1;
  });
  const scratch = mkdtempSync(join(tmpdir(), 'hushgrad-outputs-'));
  try {
    for (const each of chosen) if (!(await check(each, scratch))) process.exitCode = 1;
  } finally {
    rmSync(scratch, { recursive: true });
  }
}

void main();
