/**
 * Replaces several files of a folder in one step, and touches no other.
 *
 * Only one name can be changed atomically. So each of the names first becomes a symbolic link,
 * through the link `current`, to the file that it already had. One rename turns `current` from the
 * old files to the new, and then each link is replaced by the file that it leads to. At every
 * moment, any program that opens the names finds all the old files or all the new.
 */
import fs from 'node:fs';
import { dirname, join } from 'node:path';

/** Contents by name. A name with none is removed. */
export type Files = Record<string, string | readonly Uint8Array[] | undefined>;

const WORK = '.hushgrad-saving';
const NO_LINKS = ['EPERM', 'ENOTSUP', 'EOPNOTSUPP', 'ENOSYS'];

const linkTo = (name: string): string => join(WORK, 'current', name);
const entryAt = (path: string): fs.Stats | undefined =>
  fs.lstatSync(path, { throwIfNoEntry: false });

function flush(path: string): void {
  const descriptor = fs.openSync(path, 'r');
  try {
    fs.fsyncSync(descriptor);
  } catch (error) {
    // Some file systems cannot flush a folder.
    if ((error as NodeJS.ErrnoException).code !== 'EINVAL') throw error;
  } finally {
    fs.closeSync(descriptor);
  }
}

function write(path: string, contents: NonNullable<Files[string]>, mode?: number): void {
  const descriptor = fs.openSync(path, 'wx', mode);
  try {
    for (const part of [contents].flat()) fs.writeFileSync(descriptor, part);
    fs.fsyncSync(descriptor);
  } finally {
    fs.closeSync(descriptor);
  }
}

/** Makes the folder and its parents, so that they outlast a loss of power. */
export function makeFolder(folder: string): void {
  const first = fs.mkdirSync(folder, { recursive: true });
  if (first === undefined) return;
  for (let made = folder; made !== dirname(first); made = dirname(made)) flush(dirname(made));
}

/** Replaces each of our links by the file that it leads to, which ends a save or undoes it. */
function settle(folder: string): void {
  if (!entryAt(join(folder, WORK))) return;
  for (const entry of fs.readdirSync(folder, { withFileTypes: true })) {
    const [path, target] = [join(folder, entry.name), linkTo(entry.name)];
    if (!entry.isSymbolicLink() || fs.readlinkSync(path) !== target) continue;
    if (entryAt(join(folder, target))) fs.renameSync(join(folder, target), path);
    else fs.unlinkSync(path);
  }
  flush(folder);
  fs.rmSync(join(folder, WORK), { recursive: true });
}

function keepOld(path: string, kept: string): void {
  try {
    fs.linkSync(fs.realpathSync(path), kept);
  } catch {
    fs.copyFileSync(path, kept);
    flush(kept);
  }
}

function switchByLinks(folder: string, names: string[]): void {
  const work = join(folder, WORK);
  const relink = (target: string, path: string): void => {
    fs.symlinkSync(target, join(work, 'link'));
    fs.renameSync(join(work, 'link'), path);
  };
  for (const name of names)
    if (fs.existsSync(join(folder, name))) keepOld(join(folder, name), join(work, 'old', name));
  for (const path of [join(work, 'old'), join(work, 'new'), work, folder]) flush(path);
  for (const name of names) relink(linkTo(name), join(folder, name));
  flush(folder);
  relink('new', join(work, 'current'));
  flush(work);
}

/** Each file is whole, but a crash can leave some old and some new. */
function switchOneByOne(folder: string, files: Files): void {
  for (const [name, contents] of Object.entries(files)) {
    if (contents === undefined) fs.rmSync(join(folder, name), { force: true });
    else fs.renameSync(join(folder, WORK, 'new', name), join(folder, name));
  }
}

function startLinks(folder: string): boolean {
  try {
    fs.symlinkSync('old', join(folder, WORK, 'current'));
    return true;
  } catch (error) {
    if (NO_LINKS.includes((error as NodeJS.ErrnoException).code!)) return false;
    throw error;
  }
}

/** The caller holds the folder's lock. The files lie in the folder itself, and are on disk on return. */
export function replaceFiles(folder: string, files: Files): void {
  settle(folder);
  try {
    for (const part of ['old', 'new']) fs.mkdirSync(join(folder, WORK, part), { recursive: true });
    for (const [name, contents] of Object.entries(files)) {
      const old = fs.statSync(join(folder, name), { throwIfNoEntry: false });
      if (old && !old.isFile()) throw new Error(`${name} is there already, and is not a file`);
      // A file that was kept from other users stays so.
      if (contents !== undefined)
        write(join(folder, WORK, 'new', name), contents, old && old.mode & 0o777);
    }
    if (startLinks(folder)) switchByLinks(folder, Object.keys(files));
    else switchOneByOne(folder, files);
  } catch (error) {
    try {
      settle(folder);
    } catch {
      // The first error is the cause, and the next save tidies up.
    }
    throw error;
  }
  settle(folder);
}
