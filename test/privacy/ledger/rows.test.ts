import { copyFileSync } from 'node:fs';
import { join } from 'node:path';
import Big from 'big.js';
import fc from 'fast-check';
import { queryRows } from '../../../lib/cli/query-rows';
import { loadTable, parseSchema } from '../../../lib/tasks/tables';
import {
  ConfigurationError,
  count,
  histogram,
  openLedger,
  type Query,
  sum,
} from '../../../lib/ledger';
import { file } from '../../base/csv/files';
import { about, approved, newPath } from './scratch';

// At this ε there is no noise to speak of.
const base = { unitColumn: 'u', epsilon: 1000 };
const units = count(base);
const total = sum({ ...base, column: 'v', bounds: [0, 10], resolution: 0.5 });
const byGroup = (groups: unknown[]) => count({ ...base, groupBy: 'v', groups: groups as never });
const byCategory = (categories: unknown[]) =>
  histogram({ ...base, column: 'v', categories: categories as never });
const withValues = (...cells: unknown[]) => cells.map((v, u) => ({ u, v }));
const withUnits = (...cells: unknown[]) => cells.map((u) => ({ u }));

class ObjectId {
  constructor(private readonly last: number) {}
  toString() {
    return `507f1f77bcf86cd79943901${this.last}`;
  }
}
class Money {
  toString() {
    return 'SECRET';
  }
}

function valuesOf(query: Query, rows: unknown): number[] {
  const { answer } = approved(1000).release({ id: 'a', ...about, query }, rows as never);
  return answer!.cells.map(({ value }) => value);
}

function expectFreeRefusal(query: Query, rows: unknown, message: RegExp) {
  const ledger = approved(1000);
  const release = () => ledger.release({ id: 'a', ...about, query }, rows as never);
  expect(release).toThrow(ConfigurationError);
  expect(release).toThrow(message);
  expect(release).not.toThrow('SECRET');
  expect(ledger.status('learners')).toMatchObject({ entries: 0, spent: { epsilon: 0 } });
}

test.each<[unknown[], unknown[], number[]]>([
  [
    [true, false],
    ['1', '1.0', '0', '2'],
    [2, 1],
  ],
  [
    [0, 1],
    ['TRUE', 'true', 'False'],
    [1, 2],
  ],
  [
    [1, 2, 3],
    ['1.0', '2.0', '3.0', ' 3 ', '3,0', 3n, Big('3.00'), '4', null],
    [1, 1, 5],
  ],
  [
    ['1.0', '02'],
    [1, 2, 2n],
    [1, 2],
  ],
  [
    ['Zürich', 'Rome'],
    [' zu\u0308rich', 'ROME', 'Roma'],
    [1, 1],
  ],
  [
    ['a', 'A', '01', '1'],
    ['a', 'a', 'A', '01', 1],
    [2, 1, 1, 1],
  ],
  [
    [true, false],
    [1, 1n, 'TRUE', 0, 2],
    [3, 1],
  ],
  [
    [1, 0],
    [true, true, false],
    [2, 1],
  ],
  [
    ['9007199254740992', ''],
    [2n ** 53n, 2n ** 53n + 1n, '0'],
    [1, 0],
  ],
  [[`${new ObjectId(1)}`], [new ObjectId(1), new ObjectId(2)], [1]],
])('groups and categories %j are found in any spelling', (labels, cells, counts) => {
  expect(valuesOf(byGroup(labels), withValues(...cells))).toEqual(counts);
  expect(valuesOf(byCategory(labels), withValues(...cells))).toEqual(counts);
});

test('values are read from what drivers return', () => {
  const rows = withValues('1.50', '2,5', Big('0.5'), 2n, true, ' 1e0 ', 'NA', null, 'Infinity');
  expect(valuesOf(total, rows)).toEqual([18.5]);
});

test.each<[string, unknown[], number]>([
  ['numbers and text', [7, '7', 7n, Big(7), '7.0', 'a', 'A'], 4],
  ['long integers', [2n ** 63n, 2n ** 63n + 1n, `${2n ** 63n}`], 2],
  ['bytes', [Buffer.of(255), Uint8Array.of(255), Buffer.of(254), Buffer.of()], 2],
  ['ObjectIds', [new ObjectId(1), `${new ObjectId(1)}`, new ObjectId(2)], 2],
  ['missing ids', [1, null, undefined, NaN, '', ' ', 'NULL', 'NA', '\\N'], 1],
])('units are counted as %s', (_, cells, expected) => {
  expect(valuesOf(units, withUnits(...cells))).toEqual([expected]);
});

test('rows may be Maps, records with a get method, or arrays read by position', () => {
  const maps = [1, 2].map((u) => new Map([['size', u]]));
  const records = maps.map((map) => ({ get: (name: string) => map.get(name) }));
  for (const rows of [maps, records]) {
    expect(valuesOf(count({ ...base, unitColumn: 'size' }), rows)).toEqual([2]);
  }
  expect(valuesOf(count({ ...base, unitColumn: '0' }), [[1], [2]])).toEqual([2]);
});

describe('refused at no cost', () => {
  const day = new Date('2026-01-05');
  const readers = [byGroup(['2026-01-05']), byCategory(['2026-01-05']), total];

  test.each<[unknown, RegExp]>([
    [day, /type Date.*toISOString/],
    [Promise.resolve(1), /Await/],
    [new Money(), /type Money/],
    [new Set(['SECRET']), /type Set/],
    [Symbol('SECRET'), /symbol/],
  ])('one cell of a type that cannot be read (%#)', (cell, message) => {
    for (const query of readers) expectFreeRefusal(query, withValues(1, 2, cell), message);
    expectFreeRefusal(units, withUnits(1, 2, cell), message);
  });

  test.each([[{ id: 'SECRET' }], [['SECRET']], [Object.create(null)]])('a column of %j', (cell) => {
    for (const query of readers) expectFreeRefusal(query, withValues(cell, cell, 1), /mostly/);
    expectFreeRefusal(units, withUnits(cell, cell, 1), /mostly/);
  });

  test.each<[Query, unknown, RegExp]>([
    [total, withValues('$1.00', '12 kg', 'NA', null), /mostly/],
    [total, withValues(1, '1,234'), /two ways/],
    [total, withValues('1.234', '2,5'), /two ways/],
    [total, withValues(Buffer.from('12')), /type Buffer/],
    [units, withUnits(1, 2 ** 53), /strings or bigints/],
    [units, withUnits(Buffer.from('SECRET'), 'SECRET'), /one form/],
    [units, [[1], [2]], /arrays/],
    [units, new Map([[1, { u: 1 }]]), /arrays/],
    [units, ['SECRET'], /bare values/],
    [units, [Promise.resolve({ u: 1 })], /Promise.all/],
    [units, Promise.resolve([]), /Await/],
    [units, (async function* () {})(), /Await/],
  ])('rows that would give a wrong answer (%#)', expectFreeRefusal);

  test('an iterator that is used up, by a release or by anything else', () => {
    function* rows() {
      yield* withUnits(1, 2, 3);
    }
    const [released, spread, values] = [rows(), rows(), withUnits(1).values()];
    expect(valuesOf(units, released)).toEqual([3]);
    expect([...spread, ...values]).toHaveLength(4);
    for (const used of [released, spread, values, { [Symbol.iterator]: () => spread }]) {
      expectFreeRefusal(units, used, /used up/);
    }
    expect([valuesOf(units, []), valuesOf(units, new Set())]).toEqual([[0], [0]]);
  });

  test('an iterator that a release left part-way', () => {
    const rows = withUnits(1, day, 2, 3).values();
    expect(() => valuesOf(units, rows)).toThrow(/Date/);
    expectFreeRefusal(units, rows, /used up/);
  });
});

test('no refusal tells whether a listed group occurs', () => {
  expect(valuesOf(byGroup(['Ada']), withValues('Bo'))).toEqual([0]);
});

test('a repeat, and a request past the budget, leave a generator unread', () => {
  const ledger = approved(1000);
  const release = (id: string, rows: Iterable<object>) =>
    ledger.release({ id, ...about, query: units }, rows);
  const { answer } = release('a', withUnits(1));
  const rows = withUnits(1, 2).values();
  expect(release('a', rows).answer).toEqual(answer);
  expect(() => release('b', rows)).toThrow(/remaining/);
  expect(valuesOf(units, rows)).toEqual([2]);
});

test('sums that version 1 reserved or scheduled are answered under their stored noise', () => {
  const path = newPath();
  copyFileSync(join(__dirname, 'fixtures/unanswered-v1.db'), path);
  const ledger = openLedger(path);
  const before = ledger.status('learners');
  const query = sum({ ...base, column: 'v', bounds: [0, 10], resolution: 10, epsilon: 100 });
  for (const id of ['reserved', 'member']) {
    const { process } = ledger.entry(id);
    const release = (rows: object[]) => ledger.release({ id, ...about, query }, rows);
    expect(() => release(withValues(new Date()))).toThrow(/Date/);
    const answer = { cells: [{ value: 300, interval: [290, 310] }] };
    expect(release(withValues(...Array(100).fill(3)))).toMatchObject({ process, answer });
  }
  expect(ledger.status('learners')).toEqual(before);
});

test('a query and training put a cell in the same category, in a file or not', async () => {
  const categories = [1, 2.5, '07', 'Rome', 'New York'];
  const columns = [
    { name: 'u', type: 'number', min: 0, max: 1 },
    { name: 'v', type: 'category', categories },
  ];
  const schema = parseSchema({ label: 'v', columns }, 'schema');
  const cell = fc.constantFrom(...'1|1.0|1e0|2,5|2.50|7|07|ROME|new  york|Oslo|NA|0x1|'.split('|'));
  const property = fc.asyncProperty(fc.array(cell), async (some) => {
    const cells = ['Rome', ...some];
    const path = file(`u,v\n${cells.map((v, u) => `${u},"${v}"\n`).join('')}`);
    const table = await loadTable(path, schema);
    const classes = table.get(Int32Array.from({ length: table.length }, (_, i) => i)).y.values;
    const counts = categories.map((_, code) => classes.filter((c) => c === code).length);
    for (const query of [byCategory(categories), byGroup(categories)]) {
      expect(valuesOf(query, withValues(...cells))).toEqual(counts);
      expect(valuesOf(query, await queryRows(path, query, {}))).toEqual(counts);
    }
  });
  await fc.assert(property, { seed: 1, numRuns: 20 });
});

test('an answer that its long names would make too large to store is refused beforehand', () => {
  const names = (length: number) =>
    Array.from({ length: 1000 }, (_, i) => String(i).padEnd(length, 'x'));
  const query = (length: number) =>
    histogram({ ...base, column: 'v', categories: names(length), groupBy: 'g', groups: names(5) });
  expect(() => query(550)).toThrow(/shorter names/);
  expect(query(100).kind).toBe('histogram');
});
