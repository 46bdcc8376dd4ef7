// Holds every Markdown page to the built package: its code, its figures and its links.
import { execFileSync } from 'node:child_process';
import { existsSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { deadLinks, isRun, matches, root, runFaults, tsc, typeFaults } from './checks';
import { parsePage } from './page';

const GENERATED = 'docs/reference/api/';
const MINUTES = 60_000;
const git = (...args) => execFileSync('git', args, { cwd: root, encoding: 'utf8' }).split('\n');

const pages = git('ls-files', '--cached', '--others', '--exclude-standard', '*.md')
  .filter((path) => path && existsSync(join(root, path)))
  .map((path) => ({ path, ...parsePage(readFileSync(join(root, path), 'utf8')) }));

test.each(pages.map(({ path, links }) => [path, links]))('%s has no dead link', (path, links) => {
  expect(deadLinks(join(root, path), links)).toEqual([]);
});

test('the pages that the source names exist', () => {
  const pattern = 'docs/[a-zA-Z/-]+\\.md(#[a-z-]+)?';
  const links = git('grep', '-ohE', pattern, '--', ':!*.md', ':!package-lock.json');
  expect(deadLinks(join(root, 'README.md'), links.filter(Boolean))).toEqual([]);
});

describe('code', () => {
  beforeAll(() => {
    execFileSync(process.execPath, [tsc, '--project', 'tsconfig.types.json'], { cwd: root });
  }, 5 * MINUTES);

  // `maxConcurrency` in jest.config.mjs lets two of these run at a time.
  test.concurrent.each(['js', 'ts'])(
    'in %s has the right types',
    async (language) => {
      // The `ts` blocks of the generated pages are signatures, which are no programs.
      const checked = pages.filter(({ path }) => language === 'js' || !path.startsWith(GENERATED));
      const blocks = new Map(checked.map(({ path, blocks }) => [path, blocks]));
      expect(await typeFaults(blocks, language)).toEqual([]);
    },
    5 * MINUTES,
  );

  test.concurrent.each(
    pages.filter(({ blocks }) => blocks.some(isRun)).map(({ path, blocks }) => [path, blocks]),
  )(
    'of %s runs, and prints what the page shows',
    async (_path, blocks) => expect((await runFaults(blocks)).join('\n')).toBe(''),
    5 * MINUTES,
  );
});

describe('the checks find', () => {
  const blocksOf = (text) => parsePage(text.replaceAll("'''", '```')).blocks;

  test('a wrong figure, output that is not shown, and a block that fails', async () => {
    const page = [
      "'''js\nconsole.log(6 * 7);\n'''\n'''text\n42\n'''",
      "'''js\nconsole.log(6 * 7);\n'''\n'''text\n43\n'''",
      "'''js\nconsole.log(6 * 7);\n'''",
      "'''js\nthrow new Error();\n'''",
      "'''sh\nhushgrad nonsense\necho done\n'''",
      "<!-- not run: it is nonsense -->\n'''sh\nhushgrad nonsense\n'''",
    ];
    const faults = await runFaults(blocksOf(page.join('\n')));
    expect(faults.map((fault) => fault.split(':')[0])).toEqual([
      'Line 7 prints',
      'Line 13 prints',
      'Line 16 fails',
      'Line 19 fails',
    ]);
  });

  test.each([
    ['ε = ~2.0 (a)', 'ε = 2.09 (a)', true],
    ['ε = ~2.0 (a)', 'ε = 2.11 (a)', false],
    ['ε = ~2.0 (a)', 'ε = -2.0 (a)', false],
    ['ε = ~2.0 (a)', 'ε = NaN (a)', false],
    ['~1 ~10', '1 11', false],
    ['2.0', '2.01', false],
    ['2.0', '2x0', false],
    ['one', 'one\ntwo', false],
  ])('whether %j stands for %j', (shown, printed, expected) => {
    expect(matches(shown, printed)).toBe(expected);
  });

  test(
    'a type error',
    async () => {
      const preamble = "<!-- preamble\nimport { laplace } from 'hushgrad/accounting';\n-->";
      const page = `${preamble}\n'''ts\nlaplace(1);\n'''\n${preamble}\n'''ts\nlaplace('1');\n'''`;
      expect(await typeFaults(new Map([['page.md', blocksOf(page)]]), 'ts')).toEqual([
        expect.stringMatching(/^page.md, block at line 10: error TS2345/),
      ]);
    },
    5 * MINUTES,
  );

  test('a dead link and a dead anchor', () => {
    const { links } = parsePage(
      '[a](LICENSE) [b](#licence) [c](https://example.com) ![d](gone.svg) [e](README.md#gone)',
    );
    expect(deadLinks(join(root, 'README.md'), links)).toEqual(['gone.svg', 'README.md#gone']);
  });
});
