// Writes the API reference from the doc comments. With --check it writes nothing, and fails if a
// page is stale. Either way it fails if a public name or member has no comment.
import { existsSync, mkdirSync, readFileSync, readdirSync, rmSync, writeFileSync } from 'node:fs';
import { fileURLToPath } from 'node:url';
import { uncommented } from './comments.mjs';
import { render } from './markdown.mjs';
import { readEntryPoints } from './model.mjs';
import { outline } from './outline.mjs';

process.chdir(fileURLToPath(new URL('../..', import.meta.url)));
const FOLDER = 'docs/reference/api';

const pages = await readEntryPoints();
const sections = outline(pages);
const files = render(pages, sections);
const faults = [
  ...pages.filter(({ module }) => !module.comment).map(({ specifier }) => specifier),
  ...uncommented(sections),
].map((what) => `${what} has no doc comment.`);

if (process.argv.includes('--check')) {
  const present = existsSync(FOLDER) ? readdirSync(FOLDER) : [];
  for (const name of new Set([...files.keys(), ...present])) {
    const path = `${FOLDER}/${name}`;
    if (!present.includes(name) || readFileSync(path, 'utf8') !== files.get(name)) {
      faults.push(`${path} is stale. Run "npm run docs:api".`);
    }
  }
} else {
  rmSync(FOLDER, { recursive: true, force: true });
  mkdirSync(FOLDER, { recursive: true });
  for (const [name, text] of files) writeFileSync(`${FOLDER}/${name}`, text);
}

for (const fault of faults) console.error(fault);
if (faults.length > 0) process.exitCode = 1;
