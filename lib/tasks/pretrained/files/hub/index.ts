// A model by its name on the hub: from the hub where it answers, and otherwise from the cache.
import { join } from 'node:path';
import { z } from 'zod';
import { readSettings } from '../json';
import { ADAPTER_CONFIG, CONFIG, MODULES, noWeights } from '../layout';
import { Cache, matches } from './cache';
import { type OnProgress, download } from './download';
import type { HubSettings } from './environment';
import { DownloadError } from './errors';
import { type Snapshot, gather } from './gather';
import { type Lookup, Remote } from './remote';

export interface HubRequest {
  readonly name: string;
  readonly revision: string;
  readonly onProgress: OnProgress;
  readonly signal?: AbortSignal;
  readonly accept?: (folder: string) => void;
}

/** With no `remote`, it is what the cache holds. */
class CachedSnapshot implements Snapshot {
  readonly name: string;
  readonly folder: string;
  /** The files whose SHA-256 has just been found to be the one that the hub gave. */
  readonly digests = new Map<string, string>();
  /** The files of which the cache cannot tell whether they exist. */
  readonly unknown: string[] = [];

  constructor(
    private readonly request: HubRequest,
    private readonly cache: Cache,
    readonly commit: string,
    private readonly remote?: Remote,
  ) {
    this.name = request.name;
    this.folder = cache.snapshot(commit);
  }

  async bring(files: readonly string[]): Promise<string[]> {
    // All are waited for, so that no request outlives a failure.
    const states = await Promise.allSettled(files.map((file) => this.find(file)));
    const brought: string[] = [];
    for (const [index, state] of states.entries()) {
      if (state.status === 'rejected') throw state.reason;
      const [file, found] = [files[index], state.value];
      if (typeof found === 'object') {
        await download(this.remote!, this.cache, file, found, this.request.onProgress);
        this.remember(file, found.etag);
      }
      if (typeof found === 'object' || found === 'cached') brought.push(file);
    }
    return brought;
  }

  async require(files: readonly string[]): Promise<void> {
    for (const file of files) {
      if ((await this.bring([file])).length) continue;
      if (!this.remote) throw notCached(this.name, `does not hold ${file} of`);
      throw new DownloadError(
        `${this.name} needs ${file}, which the hub lacks. Choose another revision or model.`,
      );
    }
  }

  async exists(file: string): Promise<boolean> {
    if (this.cache.etagOf(this.commit, file) !== undefined) return true;
    return typeof (await this.lookUp(file)) === 'object';
  }

  lacking(pickle: string | undefined): Error {
    return this.remote || pickle
      ? noWeights(this.name, pickle)
      : notCached(this.name, 'does not hold the weights of');
  }

  private async find(file: string): Promise<Lookup | 'cached'> {
    const etag = this.cache.etagOf(this.commit, file);
    if (etag === undefined) return this.lookUp(file);
    if (await matches(join(this.folder, file), etag)) {
      this.remember(file, etag);
      return 'cached';
    }
    const found = await this.lookUp(file);
    if (typeof found === 'object') return found;
    throw notCached(this.name, `holds a damaged ${file} of`);
  }

  private async lookUp(file: string): Promise<Lookup> {
    const { cache, commit, remote } = this;
    if (cache.isAbsent(commit, file)) return 'absent';
    if (!remote) {
      this.unknown.push(file);
      return 'not found';
    }
    const found = await remote.retrying(file, true, () => remote.lookUp(commit, file));
    if (found === 'absent') cache.setAbsent(commit, file);
    return found;
  }

  private remember(file: string, etag: string): void {
    if (/^[0-9a-f]{64}$/.test(etag)) this.digests.set(file, etag);
  }
}

export type Fetched = Pick<CachedSnapshot, 'folder' | 'commit' | 'digests'>;

const notCached = (name: string, fault: string): DownloadError =>
  new DownloadError(
    `The cache ${fault} ${name}. Load it once with a connection and without HF_HUB_OFFLINE, or give a folder that holds it.`,
  );

/** Python's AutoModel caches no modules.json, and a bare encoder without its own is pooled otherwise. */
function warnOfPooling({ name, folder, unknown }: CachedSnapshot): void {
  if (!unknown.includes(MODULES) || unknown.includes(CONFIG)) return;
  const shape = z.object({ architectures: z.unknown().optional() });
  const { architectures } = readSettings(join(folder, CONFIG), shape, 'a JSON object');
  if (!/berta?Model$/i.test(String(architectures))) return;
  process.emitWarning(
    `The cache cannot tell whether ${name} declares a pooling, so none is assumed. Set pooling, or load the model once with a connection.`,
    { type: 'HushgradWarning', code: 'HUSHGRAD_UNKNOWN_POOLING' },
  );
}

/** `cached` is the commit that the revision had at its last use. */
async function fromCache(
  request: HubRequest,
  cache: Cache,
  cached?: string,
): Promise<CachedSnapshot> {
  const snapshot = cached && new CachedSnapshot(request, cache, cached);
  if (!snapshot || !(await snapshot.bring([CONFIG, ADAPTER_CONFIG])).length) {
    throw notCached(request.name, `does not hold the revision ${request.revision} of`);
  }
  await gather(snapshot, request.accept);
  warnOfPooling(snapshot);
  return snapshot;
}

async function currentCommit(remote: Remote, revision: string, patient: boolean): Promise<string> {
  for (const file of [CONFIG, ADAPTER_CONFIG]) {
    const found = await remote.retrying(file, patient, () => remote.lookUp(revision, file));
    if (typeof found === 'object') return found.commit;
  }
  throw remote.unknown();
}

/** All files come from the one commit that the revision named at the start. */
export async function fetchModel(request: HubRequest, settings: HubSettings): Promise<Fetched> {
  const { name, revision, signal, accept } = request;
  const cache = new Cache(settings.cache, name);
  const cached = cache.commitOf(revision);
  if (settings.offline) return fromCache(request, cache, cached);

  const holds = (file: string): boolean => !!cached && cache.etagOf(cached, file) !== undefined;
  const canFallBack = holds(CONFIG) || holds(ADAPTER_CONFIG);
  const remote = new Remote(settings, name, signal);
  let commit: string;
  try {
    commit = await currentCommit(remote, revision, !canFallBack);
  } catch (error) {
    signal?.throwIfAborted();
    return fromCache(request, cache, cached).catch((other) => {
      throw other instanceof DownloadError ? error : other;
    });
  }
  const snapshot = new CachedSnapshot(request, cache, commit, remote);
  await gather(snapshot, accept);
  // Only now, so that a download that fails leaves the last whole commit in use.
  cache.setCommit(revision, commit);
  return snapshot;
}
