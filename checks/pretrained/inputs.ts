// Compares token ids, chat labels and pixel values with transformers', on real models' files.
// Run: PEERS_VENV=… npx tsx checks/pretrained/inputs.ts
import { execFileSync } from 'node:child_process';
import { mkdtempSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { isDeepStrictEqual as same } from 'node:util';
import fc from 'fast-check';
import { ImageProcessor, Tokenizer, chatIds, imageInputs } from '../../lib/tasks/pretrained/inputs';
import { chatSequence } from '../../lib/tasks/pretrained/inputs/sequences';

interface Expected {
  tokenizers: Record<
    string,
    {
      folder: string;
      encodings: { ids: number[]; types: number[]; decoded: string }[];
      chats: { ids: number[]; labels: number[]; prompt: number[] }[];
    }
  >;
  images: string[];
  processors: Record<string, { folder: string; path: string }>;
}

const models = [
  'sentence-transformers/all-MiniLM-L6-v2',
  'distilbert/distilbert-base-uncased',
  'cross-encoder/ms-marco-MiniLM-L6-v2',
  'intfloat/e5-small-v2',
  'FacebookAI/roberta-base',
  'distilbert/distilgpt2',
  'HuggingFaceTB/SmolLM2-135M-Instruct',
];

const manual = readFileSync(join(__dirname, '../../docs/reference/training.md'), 'utf8');
const odd = [
  ...[
    ' ',
    '  ',
    '\n',
    '\r\n',
    '\t',
    '\0',
    '\x07',
    '\x7f',
    '\x85',
    '\xa0',
    '\u200b',
    '\u2028',
    '\ufeff',
    '\ufffd',
  ],
  ...[
    'ΟΔΟΣ',
    'İstanbul',
    'Straße',
    'café',
    'cafe\u0301',
    '東京',
    '𠮷野家',
    '한국어',
    'مرحبا',
    'हिन्दी',
    '👩‍👩‍👧',
    'ﬁ',
  ],
  ...['12345', '½', '٣٤', 'x²', "it's", "I'LL", '...', 'word', 'a'.repeat(120)],
  ...['[SEP]', '[MASK]', '<mask>', '</s>', '<|endoftext|>', '<|im_end|>\n<|im_start|>assistant\n'],
];
const prose = fc.constantFrom(
  ...manual
    .split('\n')
    .filter(Boolean)
    .map((line) => line.slice(0, 200)),
);
const mixed = fc.array(fc.constantFrom(...odd), { minLength: 1 }).map((parts) => parts.join(''));
const text = fc.oneof(prose, mixed);
const texts: [string, string | null, number][] = [
  ...fc.sample(fc.tuple(text, fc.option(text, { freq: 2 }), fc.constantFrom(24, 33, 128)), {
    seed: 1,
    numRuns: 500,
  }),
  ...[manual, '東京'.repeat(9000), 'a'.repeat(9000), `${' '.repeat(9000)}end`].flatMap(
    (long): typeof texts => [
      [long, null, 128],
      // Rust builds every pairing of the pieces that it cuts off, so pairs must stay short.
      [long.slice(0, 1000), manual.slice(0, 1200), 64],
      [manual.slice(0, 1200), long.slice(0, 1000), 65],
    ],
  ),
];
const exchange = fc.tuple(text, text).map(([asked, answered]) => [
  { role: 'user', content: asked },
  { role: 'assistant', content: `A${answered}` },
]);
const chats = fc
  .sample(fc.array(exchange, { minLength: 1, maxLength: 3 }), { seed: 1, numRuns: 100 })
  .map((turns, i) => [
    ...(i % 2 ? [{ role: 'system', content: 'Be brief.' }] : []),
    ...turns.flat(),
  ]);

function tally<T>(what: string, cases: T[], agrees: (one: T, i: number) => boolean): void {
  const wrong = cases.filter((one, i) => !agrees(one, i));
  console.log(`${what}: ${cases.length - wrong.length} of ${cases.length} equal`);
  for (const one of wrong.slice(0, 3)) console.log(`  ${JSON.stringify(one).slice(0, 200)}`);
  if (wrong.length > 0) process.exitCode = 1;
}

async function compare(work: string): Promise<void> {
  writeFileSync(join(work, 'cases.json'), JSON.stringify({ models, texts, chats }));
  execFileSync(
    join(process.env.PEERS_VENV ?? '.venv', 'bin/python'),
    [join(__dirname, 'inputs.py'), work],
    {
      stdio: 'inherit',
      env: { ...process.env, HF_HUB_DISABLE_PROGRESS_BARS: '1' },
    },
  );
  const expected: Expected = JSON.parse(readFileSync(join(work, 'expected.json'), 'utf8'));

  for (const [name, { folder, encodings, chats: theirs }] of Object.entries(expected.tokenizers)) {
    const tokenizer = new Tokenizer(folder);
    tally(`${name}, ids, types and decoding`, texts, ([first, second, length], i) => {
      const ours = tokenizer.encode(first, second ?? undefined, length);
      return same({ ...ours, decoded: tokenizer.decode(ours.ids) }, encodings[i]);
    });
    if (theirs.length === 0) continue;
    tally(`${name}, chat ids, labels and prompts`, chats, (messages, i) => {
      const { ids, labels } = chatSequence(tokenizer, messages, 8192);
      return same(
        { ids, labels, prompt: chatIds(tokenizer, messages.slice(0, -1), 8192) },
        theirs[i],
      );
    });
  }

  for (const [name, { folder, path }] of Object.entries(expected.processors)) {
    const paths = expected.images.map((image) => join(work, image));
    const source = await imageInputs(paths, { processor: new ImageProcessor(folder) });
    const theirs = new Float32Array(new Uint8Array(readFileSync(path)).buffer);
    const { values } = (await source.get(Int32Array.from(paths.keys()))).x;
    const size = theirs.length / paths.length;
    const gaps = paths.map((_, row) =>
      values
        .subarray(row * size, (row + 1) * size)
        .reduce((most, value, i) => Math.max(most, Math.abs(value - theirs[row * size + i])), 0),
    );
    tally(
      `${name}, pixels (largest difference ${Math.max(...gaps)})`,
      expected.images,
      (_, i) => gaps[i] < 1e-6,
    );
  }
}

const work = mkdtempSync(join(tmpdir(), 'inputs-'));
void compare(work).finally(() => rmSync(work, { recursive: true }));
