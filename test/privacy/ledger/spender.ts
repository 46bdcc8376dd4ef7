// A process that releases PREFIX-FIRST, then the next and so on, and prints each answer it gets.
import { writeSync } from 'node:fs';
import { BudgetExceededError, count, openLedger } from '../../../lib/ledger';

const [path, budget, prefix, first] = process.argv.slice(2);
const about = { dataset: 'learners', unit: 'learner', version: '1', purpose: 'dashboard' };
const query = count({ unitColumn: 'learner', epsilon: 0.001 });
const rows = Array.from({ length: 1000 }, (_, learner) => ({ learner }));

process.send!('ready');
process.once('message', () => {
  const ledger = openLedger(path);
  ledger.approve({ dataset: 'learners', unit: 'learner', budget: { epsilon: Number(budget) } });
  try {
    for (let next = Number(first); ; next++) {
      const { id, answer } = ledger.release({ id: `${prefix}-${next}`, ...about, query }, rows);
      writeSync(1, `${id} ${answer!.cells[0].value}\n`);
    }
  } catch (error) {
    if (!(error instanceof BudgetExceededError)) throw error;
    process.disconnect();
  }
});
