// The pretrained models, kept where Python's tools keep them.
import { createWriteStream, existsSync, mkdirSync, renameSync } from 'node:fs';
import { homedir } from 'node:os';
import { join } from 'node:path';
import { pipeline } from 'node:stream/promises';

const MODELS = {
  minilm: ['sentence-transformers/all-MiniLM-L6-v2', '1110a243fdf4706b3f48f1d95db1a4f5529b4d41'],
  distilgpt2: ['distilbert/distilgpt2', '2290a62682d06624634c1f46a6ad5be0f47f38aa'],
  gpt2: ['openai-community/gpt2', '607a30d783dfa663caf39e06633721c8d4cfcd7e'],
};
const FILES = ['config.json', 'model.safetensors', 'tokenizer.json', 'tokenizer_config.json'];

export type Pretrained = keyof typeof MODELS;

export function folderOf(model: Pretrained): string {
  const [name, commit] = MODELS[model];
  const home = process.env.HF_HOME ?? join(homedir(), '.cache', 'huggingface');
  const cache = process.env.HF_HUB_CACHE ?? join(home, 'hub');
  return join(cache, `models--${name.replace('/', '--')}`, 'snapshots', commit);
}

/** Fetches the files that are not there yet. Only a whole file gets its name. */
export async function download(model: Pretrained): Promise<void> {
  const [name, commit] = MODELS[model];
  mkdirSync(folderOf(model), { recursive: true });
  for (const file of FILES) {
    const path = join(folderOf(model), file);
    if (existsSync(path)) continue;
    const url = `${process.env.HF_ENDPOINT ?? 'https://huggingface.co'}/${name}/resolve/${commit}/${file}`;
    console.error(`Downloading ${url}`);
    const { ok, status, body } = await fetch(url);
    if (!ok) throw new Error(`${url} answered ${status}.`);
    await pipeline(body as unknown as AsyncIterable<Uint8Array>, createWriteStream(`${path}.part`));
    renameSync(`${path}.part`, path);
  }
}
