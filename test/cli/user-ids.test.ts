import { join } from 'node:path';
import { file, folder } from '../base/csv/files';
import { hushgrad, json } from './command';

const rows = file('id,x,y\naB1,0,1\nAb1,1,0\n7,0,1\n7.0,1,0\n');

test('ledger release charges nothing for doubtful ids, and --user-ids settles them', async () => {
  const db = join(folder, 'ledger.db');
  const about = '--dataset visits --unit patient';
  const query = file({ kind: 'count', unitColumn: 'id', epsilon: 1000 });
  const release = (path: string, flags: string) =>
    `ledger release ${db} ${path} ${about} --data-version 1 --purpose test --query ${query} ${flags}`;
  const counted = async (flags: string) => (await json(release(rows, flags))).answer.cells[0].value;
  await json(`ledger approve ${db} ${about} --epsilon 2000`);

  expect((await hushgrad(release(rows, '--id a'))).stderr).toMatch(/line 3.*--user-ids/);
  expect((await hushgrad(release(file('id,x\n1,1\nNULL,1'), '--id b'))).stderr).toMatch(/missing/);
  expect(await counted('--id c --user-ids exact')).toBe(4);
  expect(await counted('--id d --user-ids loose')).toBe(2);
  // A stored answer needs no rows.
  expect(await counted('--id d')).toBe(2);
});

test('train takes --user-ids', async () => {
  const columns = ['x', 'y'].map((name) => ({ name, type: 'number', min: 0, max: 1 }));
  const schema = file({ label: 'y', userId: 'id', columns });
  const train = `train ${rows} --schema ${schema} --epsilon 3 --delta 1e-5 --dataset-size 2 --epochs 1 --out ${join(folder, 'model')}`;
  expect((await hushgrad(train)).stderr).toMatch(/line 3.*--user-ids/);
  expect((await json(`${train} --user-ids loose`)).unit).toBe('user');
});
