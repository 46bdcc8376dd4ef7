import { mkdirSync, mkdtempSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { dirname, join } from 'node:path';
import { Tokenizer } from '../../../../lib/tasks/pretrained/inputs';
import python from './fixtures/python.json';

const root = mkdtempSync(join(tmpdir(), 'hushgrad-inputs-'));
afterAll(() => rmSync(root, { recursive: true }));

/** A new folder. What is neither text nor bytes is written as JSON. */
export function folderWith(files) {
  const folder = mkdtempSync(join(root, 'folder-'));
  for (const [name, contents] of Object.entries(files)) {
    const isRaw = typeof contents === 'string' || ArrayBuffer.isView(contents);
    mkdirSync(dirname(join(folder, name)), { recursive: true });
    writeFileSync(join(folder, name), isRaw ? contents : JSON.stringify(contents));
  }
  return folder;
}

export const tokenizerOf = (name, files = {}) =>
  new Tokenizer(folderWith({ 'tokenizer.json': python.tokenizers[name].definition, ...files }));

export const listsIn = ({ values, offsets }) =>
  Array.from(offsets.slice(1), (end, i) => [...values.slice(offsets[i], end)]);
