// One rank of a job that runs the cases with real sums over MPI. It prints the name of each that held.
import { joinWorld } from '../../../../lib/mechanisms/mpi';
import { CASES } from './cases';
import { checkNeighbours } from './check';

const world = joinWorld();
Object.entries(CASES).forEach(([name, entry], seed) => {
  if (entry.route !== 'ranks') return;
  checkNeighbours(entry, {
    seed,
    settings: 5,
    neighbours: 8,
    alone: 10,
    grid: true,
    bits: true,
    world,
  });
  console.log(`${name}, of ${world.size}`);
});
