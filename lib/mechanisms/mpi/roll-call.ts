// MPI_Init waits for every rank, can be called once in each, and does not notice one that has gone.
// So under mpirun the ranks of a machine first meet outside MPI. A process that never trains takes
// no part, which leaves its rank free for a later program.
import { createHash } from 'node:crypto';
import { mkdirSync, readdirSync, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { ConfigurationError } from '../../base/errors';
import { BrokenJob, RankError } from './errors';
import { type Place, TO_TRAIN_ALONE, pmixServer } from './launcher';
import { type Patience, nameRanks, sleep } from './patience';

/** The programs whose children are the ranks of a machine, in Open MPI 4 and 5. */
const DAEMON = /^(mpirun|mpiexec|orterun|orted|prte)/;
/** A rank that is missing for less than this may be one that mpirun has yet to start. */
const STARTING_MS = 2000;
const POLL_MS = 25;

/** Nothing if the process has ended or is hidden. */
function readProc<T>(read: () => T): T | undefined {
  try {
    return read();
  } catch {
    return undefined;
  }
}

/** The mpirun or daemon that this process descends from, unless a container hides it. */
function findDaemon(pid = process.ppid): number | undefined {
  const status = readProc(() => readFileSync(`/proc/${pid}/status`, 'utf8'));
  const [, name, parent] = status?.match(/^Name:\s*(.*)$[^]*^PPid:\s*(\d+)$/m) ?? [];
  if (!parent) return undefined;
  return DAEMON.test(name) ? pid : findDaemon(Number(parent));
}

/** The rank of each living child of `daemon`, or NaN for a child that may be any rank. */
function livingRanks(daemon: number): number[] | undefined {
  const children = readProc(() =>
    readdirSync(`/proc/${daemon}/task`).flatMap(
      (task) => readFileSync(`/proc/${daemon}/task/${task}/children`, 'utf8').match(/\d+/g) ?? [],
    ),
  );
  return children?.map((pid) => {
    const variables = readProc(() => readFileSync(`/proc/${pid}/environ`, 'latin1'));
    return Number(variables?.match(/(?:^|\0)OMPI_COMM_WORLD_RANK=(\d+)/)?.[1]);
  });
}

/** Signs this rank in, in a folder that mpirun removes. Gives that folder, if it can be used. */
function signIn(rank: number): string | undefined {
  const { env } = process;
  if (!env.PMIX_SERVER_TMPDIR) return undefined;
  const job = createHash('sha256').update(`${env.PMIX_NAMESPACE} ${pmixServer(env)}`);
  const folder = join(env.PMIX_SERVER_TMPDIR, `hushgrad.${job.digest('hex').slice(0, 16)}`);
  try {
    mkdirSync(folder);
  } catch (error) {
    if ((error as NodeJS.ErrnoException).code !== 'EEXIST') return undefined;
  }
  try {
    writeFileSync(join(folder, String(rank)), '', { flag: 'wx' });
  } catch (error) {
    if ((error as NodeJS.ErrnoException).code !== 'EEXIST') throw error;
    throw new ConfigurationError(
      `Another process has already trained as rank ${rank} of this job, and MPI admits only one. ` +
        `Make every call to train in one program, or give each its own mpirun. ${TO_TRAIN_ALONE}`,
    );
  }
  return folder;
}

/** Names the ranks that are not `present`, of which only `count` need be the ones meant. */
export function nameAbsent(size: number, present: readonly number[], count?: number): string {
  const absent = [...Array(size).keys()].filter((rank) => !present.includes(rank));
  const exact = absent.length === 1 || absent.length === count;
  return `${exact ? '' : 'one or more of '}${nameRanks(absent)}`;
}

/** Waits until every rank on this machine has called `train`. Gives the ranks known to have. */
export function callRoll({ rank, size }: Place, patience: Patience): number[] {
  const expected = Number(process.env.OMPI_COMM_WORLD_LOCAL_SIZE);
  const folder = expected ? signIn(rank) : undefined;
  let present = [rank];
  if (!folder) return present;
  const daemon = findDaemon();
  let allLivedAt = performance.now();
  patience.wait((milliseconds) => {
    const living = daemon === undefined ? undefined : livingRanks(daemon);
    present = readdirSync(folder).map(Number);
    if (present.length >= expected) return undefined;
    const coming = living?.filter((other) => !present.includes(other));
    const gone = coming ? expected - present.length - coming.length : 0;
    if (gone <= 0) allLivedAt = performance.now();
    if (performance.now() - allLivedAt > STARTING_MS) {
      // Ranks on other machines cannot see this, and only the end of the job frees them.
      throw new (expected < size ? BrokenJob : RankError)(
        `The job cannot start: ${nameAbsent(size, [...present, ...coming!], gone)} has exited ` +
          'before its first call to train. Every rank must make the same calls to train.',
      );
    }
    sleep(Math.min(milliseconds, POLL_MS));
    return nameAbsent(size, present, expected - present.length);
  });
  return present;
}
