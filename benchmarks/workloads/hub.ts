// The pretrained models, each at one commit.
import { Cache } from '../../lib/tasks/pretrained/files/hub/cache';
import { hubSettings } from '../../lib/tasks/pretrained/files/hub/environment';
import { resolveModel } from '../../lib/tasks/pretrained/files/resolve';

const MODELS = {
  minilm: ['sentence-transformers/all-MiniLM-L6-v2', '1110a243fdf4706b3f48f1d95db1a4f5529b4d41'],
  distilgpt2: ['distilbert/distilgpt2', '2290a62682d06624634c1f46a6ad5be0f47f38aa'],
  gpt2: ['openai-community/gpt2', '607a30d783dfa663caf39e06633721c8d4cfcd7e'],
};

export type Pretrained = keyof typeof MODELS;

/** Where `download` puts it. Workloads are listed before any is prepared. */
export function folderOf(model: Pretrained): string {
  const [name, commit] = MODELS[model];
  return new Cache(hubSettings().cache, name).snapshot(commit);
}

export async function download(model: Pretrained): Promise<void> {
  const [name, revision] = MODELS[model];
  await resolveModel(name, { revision });
}
