// What a name or a folder holds: a public model, one that we saved, or an adapter of PEFT's.
import { existsSync } from 'node:fs';
import { join } from 'node:path';
import {
  ConfigurationError,
  FormatError,
  UnsupportedModelError,
  checkOptions,
} from '../../../base/errors';
import { withFolderLock } from '../../../base/folders/lock';
import { REPORT_FILE, openSealed, reportIn } from '../../../base/folders/seal';
import type { Report } from '../../../privacy/report/report';
import { readReport } from '../../../privacy/report/stored';
import { Config } from '../config';
import { digestOf } from '../files/digests';
import { CONFIG, MANIFEST, isAdapter } from '../files/layout';
import { type ResolveOptions, type ResolvedModel, resolveModel } from '../files/resolve';
import type { Task } from '../network';
import { BOUND_FILES, type Manifest, readManifest } from './format';
import { type AdapterSettings, readAdapterConfig } from './peft';
import { MODEL_TYPES } from './settings-files';

export interface OpenOptions extends ResolveOptions {
  /** For an adapter, the name or folder of its base model, in place of the one that it names. */
  readonly base?: string;
}

/** A folder that `saveNetwork` wrote, whose hashes have been checked. */
export interface Saved extends Manifest {
  readonly folder: string;
  /** The seal as it was read, by which a later save to the folder can be told. */
  readonly seal: { readonly reportOrigin?: unknown };
  /** As it is stored. */
  readonly report?: Report;
}

/** The folder, name and hash are those of the whole model: for an adapter, of its base. */
export interface OpenedModel extends ResolvedModel {
  /** The folder of the tokenizer or the image processor. */
  readonly inputs: string;
  /** Present where the files say. */
  readonly task?: Task;
  /** Present if what was named is a folder of ours. It has the labels and the longest length. */
  readonly saved?: Saved;
  /** Present if what was named is an adapter, of ours or not. */
  readonly adapter?: ResolvedModel & AdapterSettings;
  /** The folders of ours, among the base and the adapter, that hold a report. The last is the latest. */
  readonly reported: readonly Saved[];
  /** The report of that last one. `restoreNetwork` sees that later runs count it. */
  readonly report?: Report;
}

/** Spares the download of weights that could not be used. */
const checkModelType = (folder: string): void =>
  void new Config(join(folder, CONFIG)).type(MODEL_TYPES);

function readSaved(folder: string): Saved {
  const path = join(folder, MANIFEST);
  const { index, report } = openSealed(folder, MANIFEST);
  const manifest = readManifest(index, path);
  const seal = index.hushgrad;
  if (!seal) throw new FormatError(`${path} has lost its hashes. Save the model again.`);
  const isAdded = (name: string): boolean =>
    !(name in seal.sha256) && existsSync(join(folder, name));
  const added = BOUND_FILES.find(isAdded);
  if (added) {
    throw new FormatError(
      `${join(folder, added)} was not saved with this model, and would change what it computes. Remove it.`,
    );
  }
  if (report) readReport(report, join(folder, REPORT_FILE));
  return { ...manifest, folder, seal: seal as Saved['seal'], report: report as Report | undefined };
}

async function savedIn({ folder }: ResolvedModel): Promise<Saved | undefined> {
  if (existsSync(join(folder, MANIFEST))) return withFolderLock(folder, () => readSaved(folder));
  // Without the manifest the model would load as a public one, and its run would be left out of totals.
  if (!reportIn(folder)?.files) return undefined;
  throw new FormatError(
    `${folder} has a privacy report but no ${MANIFEST}, which ties it to the weights. Restore that file.`,
  );
}

async function resolveBase(
  adapter: ResolvedModel & AdapterSettings,
  saved: Saved | undefined,
  { base: given, ...options }: OpenOptions,
): Promise<ResolvedModel> {
  const name = given ?? adapter.base;
  const isLost = given === undefined && /^[./]/.test(name ?? '') && !existsSync(name!);
  if (name === undefined || isLost) {
    throw new ConfigurationError(
      `The adapter ${adapter.name} ${isLost ? `was made over ${name}, which is not there` : 'names no base model'}. ` +
        "Give that model's name or folder as base.",
    );
  }
  const revision = name === adapter.base && !existsSync(name) ? adapter.revision : undefined;
  const base = await resolveModel(name, { ...options, revision }, checkModelType);
  if (isAdapter(base.folder)) {
    throw new UnsupportedModelError(
      `The base of ${adapter.name} is ${name}, another adapter. Merge that one, and give the result as base.`,
    );
  }
  if (!saved) return base;
  const { sha256, configSha256 } = saved.base;
  const sameConfig = (await digestOf(join(base.folder, CONFIG))) === configSha256;
  if (base.sha256 === sha256 && sameConfig) return base;
  throw new FormatError(
    `${name} is not the model that the adapter ${adapter.name} was trained over: ` +
      (base.sha256 === sha256
        ? `its ${CONFIG} has changed.`
        : `its weights have the SHA-256 ${base.sha256}, and not ${sha256}.`) +
      " Give the original's name or folder as base.",
  );
}

/** Fetches what is needed, an adapter's base included, and checks every hash. No tensor is read. */
export async function openModel(
  nameOrFolder: string,
  options: OpenOptions = {},
): Promise<OpenedModel> {
  checkOptions('openModel', options, ['base', 'revision', 'onProgress', 'progress', 'signal']);
  const { base: givenBase, ...resolving } = options;
  const named = await resolveModel(nameOrFolder, resolving, checkModelType);
  const saved = await savedIn(named);
  const reports = (...all: (Saved | undefined)[]): Pick<OpenedModel, 'reported' | 'report'> => {
    const reported = all.filter((each): each is Saved => each?.report !== undefined);
    return { reported, report: reported.at(-1)?.report };
  };
  if (!isAdapter(named.folder)) {
    if (givenBase !== undefined) {
      throw new ConfigurationError(
        `base is for an adapter, but ${named.name} is a whole model. Remove it.`,
      );
    }
    return { ...named, inputs: named.folder, task: saved?.task, saved, ...reports(saved) };
  }

  const adapter = { ...named, ...readAdapterConfig(named.folder) };
  const base = await resolveBase(adapter, saved, options);
  const hasInputs = ['tokenizer.json', 'preprocessor_config.json'].some((name) =>
    existsSync(join(named.folder, name)),
  );
  return {
    ...base,
    inputs: hasInputs ? named.folder : base.folder,
    task: saved?.task ?? adapter.task,
    saved,
    adapter,
    ...reports(await savedIn(base), saved),
  };
}
