import { execFileSync } from 'node:child_process';
import { writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import fc from 'fast-check';
import { openCsv } from '../../../lib/tasks/tables';
import { file, folder } from './files';

const ENCODINGS = {
  'UTF-8': (text: string) => Buffer.from(text),
  'UTF-8 with a mark': (text: string) => Buffer.from(`\uFEFF${text}`),
  'UTF-16LE': (text: string) => Buffer.from(`\uFEFF${text}`, 'utf16le'),
  'UTF-16BE': (text: string) => Buffer.from(`\uFEFF${text}`, 'utf16le').swap16(),
};

async function cellsOf(path: string): Promise<string[][]> {
  const rows = [];
  for await (const { cells } of (await openCsv(path, ['Город', 'n'])).rows) rows.push(cells);
  return rows;
}

describe.each(Object.entries(ENCODINGS))('%s', (name, encode) => {
  test('cells lose the spaces around them, and nothing else', async () => {
    // The bytes of these hold those of spaces, quotes, commas and line ends, in one encoding or another.
    const tricky = fc.constantFrom(...'Р上ĬĢĊčà…†😀 \u00a0\u3000');
    const unit = fc.oneof(tricky, fc.string({ unit: 'grapheme', minLength: 1, maxLength: 1 }));
    const cells = fc.array(fc.string({ unit }).filter((cell) => !/[",\r\n]/.test(cell)));
    const property = fc.asyncProperty(cells, async (list) => {
      const path = file(encode(`Город,n\r\n${list.map((cell) => `${cell},1\r\n`).join('')}`));
      expect(await cellsOf(path)).toEqual(list.map((cell) => [cell.trim(), '1']));
    });
    await fc.assert(property, { seed: 1, numRuns: 40, examples: [[['Ростов', '上海', ' Rome']]] });
  });

  test('a pipe is read whole, wherever its chunks end', async () => {
    const rows = Array.from({ length: 25_000 }, (_, i) => ['上😀Р', `${i}`]);
    const path = join(folder, name);
    execFileSync('mkfifo', [path]);
    const written = writeFile(path, encode(`Город,n\n${rows.join('\n')}`));
    expect((await cellsOf(path)).join('\n')).toBe(rows.join('\n'));
    await written;
  });
});
