// Publishes course completion each week, until the learners' budget refuses another release.
import { mkdirSync, rmSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { parseArgs } from 'node:util';
import { BudgetExceededError, mean, openLedger } from 'hushgrad/ledger';

const COURSES = { algebra: 3000, biology: 1500, chemistry: 800, dutch: 6 };

/** Made-up enrolments, of which more are complete each week. */
function* enrolments(week: number): Generator<object> {
  for (const [index, [course, size]] of Object.entries(COURSES).entries()) {
    for (let learner = 0; learner < size; learner++) {
      yield {
        learner: 1000 * index + learner,
        course,
        done: learner % 20 < week * (3 - index / 2),
      };
    }
  }
}

const { values: flags } = parseArgs({ options: { out: { type: 'string', default: 'out' } } });
mkdirSync(flags.out, { recursive: true });
const path = join(flags.out, 'dashboard.db');
// Only a demonstration may do this: deleting a ledger forgets what was spent.
rmSync(path, { force: true });

const ledger = openLedger(path);
ledger.approve({ dataset: 'learners', unit: 'learner', budget: { epsilon: 2.2 } });
const query = mean({
  unitColumn: 'learner',
  column: 'done',
  bounds: [0, 1],
  groupBy: 'course',
  groups: Object.keys(COURSES),
  perUnit: { groups: 3 },
  minSupport: 150,
  epsilon: 0.5,
});

const percent = (share: number): string => `${Math.round(100 * share)}%`;
try {
  for (let week = 1; ; week++) {
    const about = { dataset: 'learners', unit: 'learner', purpose: 'completion dashboard' };
    const request = { id: `week-${week}`, version: `week ${week}`, ...about, query };
    const { cells, suppressed } = ledger.release(request, enrolments(week)).answer!;
    console.log(`Week ${week}, leaving ε = ${ledger.status('learners').remaining.epsilon}`);
    for (const { group, value, interval } of cells) {
      console.log(`  ${group}: ${percent(value)} (${interval.map(percent).join(' to ')})`);
    }
    for (const group of suppressed!) console.log(`  ${group}: too few learners to show`);
  }
} catch (error) {
  if (!(error instanceof BudgetExceededError)) throw error;
  console.log(error.message);
}
writeFileSync(join(flags.out, 'dashboard.csv'), ledger.export('csv'));
ledger.close();
