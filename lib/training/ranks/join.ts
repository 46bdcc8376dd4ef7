import { joinWorld } from '../../mechanisms/mpi';
import { MpiRanks } from './mpi-ranks';
import type { DistributedOptions } from './options';
import { ONE_RANK, type Ranks } from './ranks';

/** The group that this process belongs to. Bad options are left for set-up, where all hear of them. */
export function joinRanks(distributed?: DistributedOptions): Ranks {
  const world = joinWorld(distributed?.timeout);
  return world ? new MpiRanks(world, distributed?.data ?? 'replicated') : ONE_RANK;
}
