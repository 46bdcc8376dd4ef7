/** A process's place in its job. */
export interface Place {
  /** From 0. */
  readonly rank: number;
  /** The number of ranks. */
  readonly size: number;
}

/** Open MPI's, then those of MPICH and Slurm, so that no launcher's copies go unnoticed. */
const VARIABLES = [
  ['OMPI_COMM_WORLD_RANK', 'OMPI_COMM_WORLD_SIZE'],
  ['PMI_RANK', 'PMI_SIZE'],
  ['SLURM_PROCID', 'SLURM_STEP_NUM_TASKS'],
] as const;

/** This process's rank and the number of ranks. Without a launcher they are 0 and 1. */
export function mpiWorld(): Place {
  const { env } = process;
  const names = VARIABLES.find((pair) => pair.every((name) => env[name] !== undefined));
  return names
    ? { rank: Number(env[names[0]]), size: Number(env[names[1]]) }
    : { rank: 0, size: 1 };
}
