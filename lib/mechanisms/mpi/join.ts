import { isMainThread } from 'node:worker_threads';
import { ConfigurationError } from '../../base/errors';
import { RankError } from './errors';
import { type Place, TO_TRAIN_ALONE, readLaunch } from './launcher';
import { Patience } from './patience';
import { connect } from './transport';
import { World } from './world';

let patience: Patience | undefined;
/** A rank can try to join only once. */
let outcome: World | RankError | undefined;

/** This process's rank and the number of ranks. Unless a launcher gives both, they are 0 and 1. */
export function mpiWorld(): Place {
  const { rank, size } = outcome instanceof World ? outcome : readLaunch(process.env).place;
  return { rank, size };
}

/**
 * A child inherits the launcher's variables, and would pass for the rank. So the first process to
 * import hushgrad marks the rank as its own. Wrappers such as npx and npm never import it.
 * Gives whether the mark is this process's.
 */
function markRank(): boolean {
  const pid = String(process.pid);
  return (process.env.HUSHGRAD_RANK_PID ||= pid) === pid;
}

if (mpiWorld().size > 1) markRank();

/**
 * The job that this process is one of several ranks of, if it is. From now on, a wait for other
 * ranks lasts at most `timeout` milliseconds. A bad value is left for set-up to refuse, where the
 * other ranks hear of it.
 */
export function joinWorld(timeout?: number): World | undefined {
  const limit = Number.isSafeInteger(timeout) && timeout! > 0 ? timeout! : Infinity;
  if (outcome instanceof RankError) throw outcome;
  if (outcome) {
    if (outcome.idle) patience!.limit = limit;
    return outcome;
  }
  const { place, refusal } = readLaunch(process.env);
  if (refusal) throw new ConfigurationError(refusal);
  if (place.size === 1) return undefined;
  if (!isMainThread) {
    throw new ConfigurationError('Under MPI, train must be called on the main thread.');
  }
  if (!markRank()) {
    throw new ConfigurationError(
      `This process was started by rank ${place.rank} of an MPI job, and is not a rank itself. ` +
        `For one run over all the ranks, call train in the rank's own process. ${TO_TRAIN_ALONE}`,
    );
  }
  patience = new Patience(place.rank);
  patience.limit = limit;
  try {
    const world = new World(place, connect(place, patience));
    process.once('exit', (code) => world.leave(code));
    return (outcome = world);
  } catch (error) {
    if (error instanceof RankError) outcome = error;
    throw error;
  }
}
