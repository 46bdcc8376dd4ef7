export { RankError } from './errors';
export { mpiWorld, type Place } from './launcher';
export { countPoolOf, shareOf } from './sums';
export { joinWorld, World } from './world';
