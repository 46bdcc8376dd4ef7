import { readFileSync, readdirSync } from 'node:fs';
import { join } from 'node:path';

const root = join(__dirname, '..');
const source = readdirSync(join(root, 'lib'), { recursive: true })
  .filter((name) => name.endsWith('.ts'))
  .map((name) => readFileSync(join(root, 'lib', name), 'utf8'))
  .join('\n');
const page = readFileSync(join(root, 'docs', 'troubleshooting.md'), 'utf8');

const captures = (text, pattern) => [...text.matchAll(pattern)].map(([, name]) => name);

test('troubleshooting has one section for each error and warning code in lib/, and no other', () => {
  // Environment variables have the same prefix as warnings. Any other quoted name is taken for a code.
  const variables = captures(source, /(?:env\.|VARIABLE = ')(HUSHGRAD_\w+)/g);
  const quoted = new Set(captures(source, /['"`]((?:ERR|HUSHGRAD)_[A-Z\d_]+)['"`]/g));
  const codes = [...quoted].filter((name) => !variables.includes(name));

  expect(codes).toEqual(expect.arrayContaining(['ERR_CONFIGURATION', 'HUSHGRAD_NO_LOCK']));
  expect(captures(page, /^#+ ((?:ERR|HUSHGRAD)_\w+)$/gm).sort()).toEqual(codes.sort());
});
