import { existsSync } from 'node:fs';
import { join } from 'node:path';
import { ConfigurationError } from '../base/errors';
import { readJson } from '../base/json-file';
import { indexKey, key } from '../base/random';
import { type Prompt, loadPretrained } from '../tasks/pretrained';
import { MANIFEST } from '../tasks/pretrained/files/layout';
import { type Printing, write } from './output';

export interface GenerateFlags extends Printing {
  count: number;
  text?: string;
  prompt?: string;
  message?: string;
  maxNewTokens?: number;
  temperature?: number;
  topP?: number;
  stop?: string[];
  seed?: number;
  base?: string;
}

const TEXTS_AT_ONCE = 128;
const USUAL_TOKENS = 200;

/** The prompt, and how it and an answer make a row that `finetune` reads. */
function formOf({
  text = '',
  prompt,
  message,
}: GenerateFlags): [Prompt, (answer: string) => object] {
  if (prompt !== undefined) return [{ prompt }, (completion) => ({ prompt, completion })];
  if (message === undefined) return [{ text }, (rest) => ({ text: text + rest })];
  const asked = { role: 'user', content: message };
  return [[asked], (content) => ({ messages: [asked, { role: 'assistant', content }] })];
}

function checkWrites(folder: string): void {
  const manifest = join(folder, MANIFEST);
  const { task = 'generate' } = Object(existsSync(manifest) && readJson(manifest));
  const ofTable = ['model.json', 'schema.json'].every((name) => existsSync(join(folder, name)));
  if (task === 'generate' && !ofTable) return;
  throw new ConfigurationError(
    `${folder} holds ${ofTable ? 'a model of a table' : 'a classifier'}, which writes no texts. Use hushgrad predict.`,
  );
}

export async function generateCommand(folder: string, flags: GenerateFlags): Promise<void> {
  const { count, temperature, topP, stop: stopTokens, seed, base, json } = flags;
  checkWrites(folder);
  const model = await loadPretrained(folder, { task: 'generate', base });
  const { maxNewTokens = Math.min(USUAL_TOKENS, model.maxLength!) } = flags;
  const [prompt, rowOf] = formOf(flags);
  for (let first = 0; first < count; first += TEXTS_AT_ONCE) {
    const answers = await model.generate(
      Array<Prompt>(Math.min(TEXTS_AT_ONCE, count - first)).fill(prompt),
      {
        ...{ maxNewTokens, temperature, topP, stopTokens },
        key: seed === undefined ? undefined : indexKey(key(seed), first),
      },
    );
    const lines = answers.map((answer) => JSON.stringify(rowOf(answer)));
    await write(
      json ? `${first === 0 ? '[' : ','}\n${lines.join(',\n')}` : `${lines.join('\n')}\n`,
    );
  }
  if (json) await write('\n]\n');
}
