// Whether PEFT, transformers and sentence-transformers give our predictions from what we saved, and
// we give PEFT's from what it saved. Python loads each folder by the lines of its model card.
// Run: PEERS_VENV=… npx tsx checks/pretrained/saved.ts [part of a case's name]
import { execFileSync } from 'node:child_process';
import { mkdtempSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import * as tf from '@tensorflow/tfjs';
import sharp from 'sharp';
import { key } from '../../lib';
import { ImageProcessor, Tokenizer, imageInputs } from '../../lib/tasks/pretrained/inputs';
import type { Network, NetworkOptions } from '../../lib/tasks/pretrained/network';
import { openModel } from '../../lib/tasks/pretrained/saving/open';
import { restoreNetwork } from '../../lib/tasks/pretrained/saving/restore';
import { saveNetwork } from '../../lib/tasks/pretrained/saving/save';

const TOLERANCE = 1e-3;
const MAX_LENGTH = 12;
const LABELS = ['bad', 'so-so: "ok"', 'très bon'];
// The second is cut to the longest length.
const TEXTS = [
  'A fine film.',
  'It was long, and slow, and I would not sit through it again for any money.',
];
/** How many of a generator's logits are compared, at the last position. */
const LOGITS = 2000;

const MINILM = 'sentence-transformers/all-MiniLM-L6-v2';
const dense = { kind: 'lora', rank: 3, alpha: 5, targets: ['query', 'dense'] } as const;
const CASES: [name: string, model: string, options: NetworkOptions, alsoFromPeft?: true][] = [
  ['bert, mean', MINILM, { task: 'classify' }],
  ['bert, mean, head', MINILM, { task: 'classify', method: 'head' }],
  ['bert, first', MINILM, { task: 'classify', pooling: 'first', method: dense }, true],
  ['bert, old head', 'cross-encoder/ms-marco-MiniLM-L6-v2', { task: 'classify' }],
  ['roberta', 'FacebookAI/roberta-base', { task: 'classify' }],
  ['distilbert', 'distilbert/distilbert-base-uncased', { task: 'classify' }, true],
  ['distilbert, mean', 'distilbert/distilbert-base-uncased', { task: 'classify', pooling: 'mean' }],
  ['gpt2', 'distilbert/distilgpt2', { task: 'generate' }, true],
  ['gpt2, full', 'distilbert/distilgpt2', { task: 'generate', method: 'full' }],
  ['llama', 'HuggingFaceTB/SmolLM2-135M-Instruct', { task: 'generate' }],
  ['vit', 'google/vit-base-patch16-224', { task: 'classify-image' }],
  ['dinov2', 'facebook/dinov2-small', { task: 'classify-image' }, true],
  ['dinov2, bias', 'facebook/dinov2-small', { task: 'classify-image', method: 'bias' }],
];

const work = mkdtempSync(join(tmpdir(), 'hushgrad-saved-'));
const image = join(work, 'image.png');

async function outputs(network: Network, folder: string): Promise<number[]> {
  const run = (inputs: () => tf.Tensor[]): number[] =>
    tf.tidy(() => {
      const mode = { training: false };
      if (network.task !== 'generate') return [...network.apply(inputs(), mode).dataSync()];
      const last = tf.unstack(network.apply(inputs()[0], mode), 1).at(-1)!;
      return [...last.dataSync().slice(0, LOGITS)];
    });
  if (network.task === 'classify-image') {
    const images = await imageInputs([image], { processor: new ImageProcessor(folder) });
    const { x } = await images.get(Int32Array.of(0));
    return run(() => [tf.tensor(x.values, [...x.shape])]);
  }
  const tokenizer = new Tokenizer(folder);
  return TEXTS.flatMap((text) => {
    const { ids } = tokenizer.encode(
      text,
      undefined,
      network.task === 'generate' ? 100 : MAX_LENGTH,
    );
    return run(() => [tf.tensor([ids], undefined, 'int32'), tf.ones([1, ids.length], 'int32')]);
  });
}

function disturb({ parts }: Network): void {
  [...parts.values()].forEach(({ variable, role }, index) => {
    if (!variable.trainable) return;
    const size = role === 'base' ? 0.003 : 0.03;
    const noise = (): tf.Tensor =>
      tf.randomUniform(variable.shape, -size, size, 'float32', index + 1);
    tf.tidy(() => variable.assign(variable.add(noise())));
  });
}

async function reloaded(folder: string, options: Partial<NetworkOptions> = {}): Promise<number[]> {
  const opened = await openModel(folder);
  const network = restoreNetwork(opened, options);
  return outputs(network, opened.inputs).finally(network.dispose);
}

function compare(name: string, ours: number[], theirs: number[], more = ''): void {
  const gap = Math.max(...ours.map((value, i) => Math.abs(value - theirs[i])));
  const passes = ours.length === theirs.length && gap <= TOLERANCE;
  if (!passes) process.exitCode = 1;
  console.log(`${passes ? 'ok  ' : 'FAIL'} ${name.padEnd(58)} ${gap.toExponential(1)}${more}`);
}

async function main(): Promise<void> {
  const pixels = new Uint8Array(260 * 300 * 3).map((_, i) => (i * 7 + (i >> 9) * 13) % 256);
  await sharp(pixels, { raw: { height: 260, width: 300, channels: 3 } }).toFile(image);
  const jobs = [];
  for (const [name, model, given, alsoFromPeft] of CASES) {
    if (!name.includes(process.argv[2] ?? '')) continue;
    const labels = given.task === 'generate' ? undefined : LABELS;
    const options = { ...given, classes: labels?.length };
    const source = await openModel(model);
    const network = restoreNetwork(source, { ...options, key: key(1) });
    const before = await outputs(network, source.inputs);
    disturb(network);
    const ours = await outputs(network, source.inputs);
    const moved = Math.max(...ours.map((value, i) => Math.abs(value - before[i])));
    if (!(moved > 10 * TOLERANCE)) throw new Error(`${name}: the changed weights change nothing.`);
    const maxLength = given.task === 'classify-image' ? undefined : MAX_LENGTH;
    const layouts = network.tuning.lora ? ['adapter', 'merged'] : ['merged'];
    const folderOf = (layout: string): string =>
      join(work, `${name} ${layout}`.replace(/\W+/g, '-'));
    for (const layout of layouts) {
      const merge = layout === 'merged';
      await saveNetwork(network, folderOf(layout), { source, labels, maxLength, merge });
    }
    network.dispose();
    for (const layout of layouts) {
      const folder = folderOf(layout);
      compare(`${name}, ${layout}: hushgrad`, ours, await reloaded(folder));
      const resaved = alsoFromPeft && layout === 'adapter' ? folderOf('peft') : undefined;
      jobs.push({ name: `${name}, ${layout}`, folder, ours, moved, resaved, options });
    }
  }

  const [request, answer] = [join(work, 'request.json'), join(work, 'answer.json')];
  writeFileSync(request, JSON.stringify({ jobs, texts: TEXTS, image, logits: LOGITS }));
  const python = join(process.env.PEERS_VENV ?? '.venv', 'bin/python');
  execFileSync(python, [join(__dirname, 'saved.py'), request, answer], { stdio: 'inherit' });
  const answers: { library: string; outputs: number[]; resaved?: number[] }[] = JSON.parse(
    readFileSync(answer, 'utf8'),
  );
  for (const [i, { name, ours, moved, resaved, options }] of jobs.entries()) {
    const { library, outputs: theirs } = answers[i];
    compare(`${name}: ${library}`, ours, theirs, `  (the change was ${moved.toPrecision(2)})`);
    if (!resaved) continue;
    const { task, classes } = options;
    compare(
      `${name}: made by peft`,
      await reloaded(resaved, { task, classes }),
      answers[i].resaved!,
    );
  }
}

void main().finally(() => rmSync(work, { recursive: true }));
