// The checks of a page. Each returns its faults as sentences, and none if all is well.
import { execFile } from 'node:child_process';
import { existsSync, mkdirSync, mkdtempSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { dirname, join, resolve } from 'node:path';
import { type Block, parsePage } from './page';

export const root = join(__dirname, '..', '..');
export const tsc = join(root, 'node_modules', 'typescript', 'bin', 'tsc');

/** How far a figure marked with ~ may be from the printed one, relatively. */
const TOLERANCE = 0.05;
const CALLS_HUSHGRAD = /^(npx )?hushgrad /m;
// npx would look in the registry for a package that the checkout does not have installed.
const SHELL_PREAMBLE = `set -euo pipefail
hushgrad() { "$NODE" "$CLI" "$@"; }
npx() { "$@"; }
`;

function run(file: string, args: string[], cwd: string) {
  const env = {
    ...process.env,
    NODE: process.execPath,
    CLI: join(root, 'dist', 'cli.js'),
    FORCE_COLOR: '0',
    // Two blocks run at a time.
    OMP_NUM_THREADS: '1',
  };
  return new Promise<{ failed: boolean; stdout: string; stderr: string }>((done) =>
    execFile(file, args, { cwd, env }, (error, stdout, stderr) =>
      done({ failed: error !== null, stdout, stderr }),
    ),
  );
}

/** The folder is inside the checkout, so that 'hushgrad' names this package. */
async function inFolder<T>(work: (folder: string) => Promise<T>): Promise<T> {
  mkdirSync(join(root, 'out'), { recursive: true });
  const folder = mkdtempSync(join(root, 'out', 'manual-'));
  try {
    return await work(folder);
  } finally {
    rmSync(folder, { recursive: true });
  }
}

/** Whether `printed` is the text `shown`, in which ~ marks a figure that varies. */
export function matches(shown: string, printed: string): boolean {
  const trim = (text: string) => text.replace(/ +$/gm, '').trim();
  // The text between the figures is at even places, and the figures at odd ones.
  const parts = trim(shown).split(/~(-?\d+(?:\.\d+)?)/);
  const pattern = parts.map((part, i) =>
    i % 2 ? '(-?\\d+(?:\\.\\d+)?)' : part.replace(/[^\w\s]/g, (c) => (c < '\x7f' ? `\\${c}` : c)),
  );
  const found = new RegExp(`^${pattern.join('')}$`).exec(trim(printed));
  return (
    found?.slice(1).every((figure, i) => {
      const expected = Number(parts[2 * i + 1]);
      return Math.abs(Number(figure) - expected) <= TOLERANCE * Math.abs(expected);
    }) ?? false
  );
}

export function isRun({ language, code, notRun }: Block): boolean {
  return language === 'js' || (language === 'sh' && !notRun && CALLS_HUSHGRAD.test(code));
}

/** Runs a page's blocks in order and in one folder, so that each finds the files of the last. */
export function runFaults(blocks: Block[]): Promise<string[]> {
  return inFolder(async (folder) => {
    const faults: string[] = [];
    for (const { language, line, preamble, code, output } of blocks.filter(isRun)) {
      if (language === 'js') writeFileSync(join(folder, 'block.mjs'), preamble + code);
      const { failed, stdout, stderr } = await (language === 'js'
        ? run(process.execPath, ['block.mjs'], folder)
        : run('bash', ['-c', SHELL_PREAMBLE + preamble + code], folder));
      // A command's output may go unshown, since most of it is long. A program's may not.
      const shown = output ?? (language === 'js' ? '' : undefined);
      if (failed) faults.push(`Line ${line} fails:\n${stderr}`);
      else if (shown !== undefined && !matches(shown, stdout)) {
        faults.push(`Line ${line} prints:\n${stdout}The page shows:\n${shown}`);
      }
    }
    return faults;
  });
}

/** Checks all pages' blocks of one language as one program, against dist/'s declarations. */
export function typeFaults(pages: Map<string, Block[]>, wanted: 'js' | 'ts'): Promise<string[]> {
  return inFolder(async (folder) => {
    const places: string[] = [];
    for (const [path, blocks] of pages) {
      for (const { language, line, preamble, code } of blocks) {
        if (language !== wanted) continue;
        writeFileSync(join(folder, `block-${places.length}.m${language}`), preamble + code);
        places.push(`${path}, block at line ${line}`);
      }
    }
    if (places.length === 0) return [];
    // Strictness would fill the JavaScript examples with annotations.
    const compilerOptions = { strict: wanted === 'ts' };
    const config = { extends: join(root, 'tsconfig.json'), compilerOptions, include: ['block-*'] };
    writeFileSync(join(folder, 'tsconfig.json'), JSON.stringify(config));
    const { failed, stdout, stderr } = await run(process.execPath, [tsc], folder);
    if (!failed) return [];
    const named = stdout.replace(/^block-(\d+)\.m[jt]s\(.*?\)/gm, (_, i) => places[i]);
    return (named + stderr).trim().split(/\n(?! )/);
  });
}

/** The relative links among `links` that lead nowhere from the file at `path`. */
export function deadLinks(path: string, links: string[]): string[] {
  return links.filter((link) => {
    if (/^[a-z][a-z+.-]*:/i.test(link)) return false;
    const [file, anchor] = link.split('#').map(decodeURIComponent);
    const target = file ? resolve(dirname(path), file) : path;
    if (!existsSync(target)) return true;
    if (!anchor || !target.endsWith('.md')) return false;
    return !parsePage(readFileSync(target, 'utf8')).anchors.has(anchor);
  });
}
