import { mkdtempSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';

const root = mkdtempSync(join(tmpdir(), 'hushgrad-pretrained-'));
afterAll(() => rmSync(root, { recursive: true }));

export function folderWith(files) {
  const folder = mkdtempSync(join(root, 'model-'));
  for (const [name, content] of Object.entries(files)) writeFileSync(join(folder, name), content);
  return folder;
}

/** A header, as text or as an object, with its length before it and `data` after. */
export function framed(header, data = Buffer.alloc(0)) {
  const text = Buffer.from(typeof header === 'string' ? header : JSON.stringify(header));
  const length = Buffer.alloc(8);
  length.writeBigUInt64LE(BigInt(text.length));
  return Buffer.concat([length, text, data]);
}

/** A file of `{ name: { dtype, shape, values } }`, with `padding` spaces after its header. */
export function safetensors(tensors, padding = 0) {
  const header = { __metadata__: { format: 'pt' } };
  let end = 0;
  for (const [name, { dtype, shape, values }] of Object.entries(tensors)) {
    header[name] = { dtype, shape, data_offsets: [end, (end += values.byteLength)] };
  }
  const data = Buffer.concat(
    Object.values(tensors).map(({ values }) => Buffer.from(values.buffer)),
  );
  return framed(JSON.stringify(header) + ' '.repeat(padding), data);
}
