import fc from 'fast-check';
import { type IdMatching, loadTable, parseSchema } from '../../../lib/tasks/tables';
import type { TableOptions } from '../../../lib/tasks/tables/table';
import { file } from './files';

const columns = ['x', 'y'].map((name) => ({ name, type: 'number', min: 0, max: 1 }));
const schema = parseSchema({ label: 'y', userId: 'id', columns }, 'schema');
const MATCHINGS = [undefined, 'exact', 'loose'] as const;

async function users(ids: string[], userIds?: IdMatching, options?: TableOptions) {
  const path = file(`id,x,y\n${ids.map((id) => `"${id}",0,1\n`).join('')}`);
  return (await loadTable(path, schema, { ...options, userIds })).userIds;
}

test.each([
  ['aB1', 'Ab1', 'letter case'],
  ['Ростов', 'РОСТОВ', 'letter case'],
  ['straße', 'STRASSE', 'letter case'],
  ['a b', 'a  b', 'spacing'],
  ['943 476 5919', '9434765919', 'spacing'],
  ['ab', ' ab', 'spacing'],
  ['ab', 'a\u200bb', 'spacing'],
  ['ab', 'ab\0', 'spacing'],
  ['zoë', 'zoe\u0308', 'Unicode form'],
  ['7', '７', 'Unicode form'],
  ...['7.0', '007', '7,0', '+7', '7.', '7.000', '0.7e1'].map((id) => ['7', id, 'how a number']),
  ...['1e3', '1E+03', '1,000.00'].map((id) => ['1000', id, 'how a number']),
  ['0', '-0.0', 'how a number'],
  ['9007199254740993', '9007199254740993.0', 'how a number'],
  [`${'1'.repeat(30)}`, `0${'1'.repeat(30)}`, 'how a number'],
])('%j and %j need the word of the user', async (first, second, difference) => {
  const ids = [first, 'other', second, first];
  await expect(users(ids)).rejects.toThrow(
    new RegExp(
      `line 4.*ambiguous.*line 2 only in ${difference}.*--user-ids exact.*--user-ids loose`,
    ),
  );
  expect(await users(ids, 'exact')).toEqual([0, 1, 2, 0]);
  expect(await users(ids, 'loose')).toEqual([0, 1, 0, 0]);
});

test('an id that is either of two numbers is in doubt beside both', async () => {
  for (const other of ['1', '1000']) {
    await expect(users([other, '1,000'])).rejects.toThrow(/--user-ids/);
    await expect(users(['1.000', other])).rejects.toThrow(/--user-ids/);
  }
  const ids = ['1', '1000', '1,000'];
  await expect(users(ids, 'loose')).rejects.toThrow(/line 4.*--decimal/);
  expect(await users(ids, 'loose', { decimal: 'point' })).toEqual([0, 1, 1]);
  expect(await users(ids, 'loose', { decimal: 'comma' })).toEqual([0, 1, 0]);
});

test.each(MATCHINGS)('ids with no such pair stay apart (%s)', async (matching) => {
  const long = ['9007199254740992', '9007199254740993', `${'9'.repeat(40)}1`, `${'9'.repeat(40)}2`];
  const ids = [
    ...long,
    'Ab',
    '007',
    '8.0',
    '1e+05',
    '1.2e+07',
    '12e45678',
    '0',
    '-1',
    'Nancy',
    'Nan',
    '0e652381',
    '0e784378',
    '1e99',
    '1.234567E7',
    '1.25e+08',
  ];
  expect(await users([...ids, ...ids], matching)).toEqual([...ids.keys(), ...ids.keys()]);
});

test.each(MATCHINGS)('missing and rounded ids are refused (%s)', async (matching) => {
  for (const id of ['', ' ', 'NULL', 'NA', '\\N', 'nan', 'None', '#N/A', '#REF!', '(null)', '--']) {
    await expect(users(['a', id], matching)).rejects.toThrow(/line 3.*cannot be protected/);
  }
  for (const id of [
    '1.23457E+15',
    '1,23457E+11',
    ...(matching === 'exact' ? [] : ['1.23457e+06']),
    '1E+12',
    '1.2345678901234568e+16',
  ]) {
    await expect(users(['a', id], matching)).rejects.toThrow(/line 3.*rounded.*as text/);
  }
});

test('spellings of integers are grouped as the integers are', async () => {
  const spelt = fc.tuple(fc.constantFrom(0n, 2n ** 53n, 10n ** 21n - 2n), fc.nat(3), fc.nat(3));
  const property = fc.asyncProperty(fc.array(spelt, { minLength: 1 }), async (list) => {
    const values = list.map(([base, offset]) => base + BigInt(offset));
    const ids = values.map((n, i) => [`${n}`, `00${n}`, `${n}.0`, `${n},00`][list[i][2]]);
    const numbered = <T>(all: T[]) => all.map((id) => [...new Set(all)].indexOf(id));
    expect(await users(ids, 'loose')).toEqual(numbered(values));
    expect(await users(ids, 'exact')).toEqual(numbered(ids));
    const agree = new Set(ids).size === new Set(values).size;
    expect(await users(ids).catch(() => 'refused')).toEqual(agree ? numbered(ids) : 'refused');
  });
  await fc.assert(property, { seed: 1, numRuns: 60 });
});

test('the first spelling is found among thousands', async () => {
  const ids = Array.from({ length: 3000 }, (_, i) => `Пётр-${i}`);
  await expect(users([...ids, ...ids, 'пётр-2500'])).rejects.toThrow(/'Пётр-2500' on line 2502/);
});
