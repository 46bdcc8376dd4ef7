// Which of a model's files are needed. Later ones depend on what earlier ones say.
import { join } from 'node:path';
import { z } from 'zod';
import { FormatError, describe } from '../../../../base/errors';
import { readSettings } from '../json';
import * as layout from '../layout';

/** The files of one commit. */
export interface Snapshot {
  readonly name: string;
  readonly folder: string;
  /** Puts in the folder those of the files that exist, and returns them. */
  bring(files: readonly string[]): Promise<string[]>;
  /** The same for files that must exist. */
  require(files: readonly string[]): Promise<void>;
  /** Asks about a file without fetching it. */
  exists(file: string): Promise<boolean>;
  /** The error for a model that has none of the files that could hold its weights. */
  lacking(pickle: string | undefined): Error;
}

const modulesShape = z.array(z.object({ type: z.string(), path: z.string() })).max(100);

/** The files of the sentence-transformers modules that we read. */
function moduleFiles({ name, folder }: Snapshot, ours: boolean): string[] {
  const modules = readSettings(join(folder, layout.MODULES), modulesShape, 'a list of modules');
  return modules.flatMap(({ type, path }) => {
    const isHead = ours && type.endsWith('.Dense');
    if (!isHead && !/(^|\.)Pooling$/.test(type)) return [];
    if (!path.split('/').every(layout.isPlainName)) {
      throw new FormatError(
        `${layout.MODULES} of ${name} names ${describe(path)}, which is not a folder of that model. Choose another model.`,
      );
    }
    return [layout.CONFIG, ...(isHead ? [layout.WEIGHTS] : [])].map((file) => `${path}/${file}`);
  });
}

async function gatherWeights(snapshot: Snapshot, isAdapter: boolean): Promise<void> {
  if ((await snapshot.bring([isAdapter ? layout.ADAPTER_WEIGHTS : layout.WEIGHTS])).length) return;
  if (!isAdapter && (await snapshot.bring([layout.WEIGHTS_INDEX])).length) {
    const index = layout.readIndex(join(snapshot.folder, layout.WEIGHTS_INDEX));
    return snapshot.require(layout.shardsOf(index));
  }
  for (const pickle of layout.PICKLES) {
    if (await snapshot.exists(pickle)) throw snapshot.lacking(pickle);
  }
  throw snapshot.lacking(undefined);
}

/** The weights come last, so `accept` can spare their download, and a cache that has them has all. */
export async function gather(snapshot: Snapshot, accept?: (folder: string) => void): Promise<void> {
  const { ADAPTER_CONFIG, CONFIG, MANIFEST, MODULES, SENTENCE_CONFIG } = layout;
  const settings = [CONFIG, ADAPTER_CONFIG, MANIFEST, MODULES, SENTENCE_CONFIG];
  // In two rounds, as Node warns of an eleventh listener on the caller's signal.
  const found = [
    ...(await snapshot.bring(settings)),
    ...(await snapshot.bring(layout.INPUT_FILES)),
  ];
  const ours = found.includes(MANIFEST);
  if (!found.includes('tokenizer.json')) await snapshot.bring(layout.VOCABULARY_FILES);
  if (ours) await snapshot.bring(['report.json']);
  if (found.includes(MODULES)) await snapshot.require(moduleFiles(snapshot, ours));
  if (!found.includes(ADAPTER_CONFIG)) accept?.(snapshot.folder);
  await gatherWeights(snapshot, found.includes(ADAPTER_CONFIG));
}
