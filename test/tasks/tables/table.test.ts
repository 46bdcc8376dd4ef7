import { truncateSync } from 'node:fs';
import fc from 'fast-check';
import { loadTable, parseSchema } from '../../../lib/tasks/tables';
import type { TableOptions } from '../../../lib/tasks/tables/table';
import { file } from '../../base/csv/files';

const columns = [
  { name: 'net pay', type: 'number', min: 0, max: 4000 },
  { name: 'city', type: 'category', categories: ['Zürich', 'Rome, IT'] },
  { name: 'left', type: 'category', categories: [0, 1] },
];
const schema = parseSchema({ label: 'left', columns }, 'schema');
const HEADER = 'net pay,city,left\n';
const CLEAN = `${HEADER}1062.5,Zürich,1\n3000,"Rome, IT",0\n`;

async function read(contents: string | Buffer, options?: TableOptions) {
  const table = await loadTable(file(contents), schema, options);
  const { x, y } = table.get(Int32Array.from({ length: table.length }, (_, row) => row));
  return { x: [...x.values], y: [...y.values] };
}

test.each<[string, string | Buffer]>([
  ['a clean file', CLEAN],
  ['semicolons and decimal commas', 'net pay;city;left\n1062,5;Zürich;1\n3000;Rome, IT;0'],
  ['semicolons and decimal points', 'net pay;city;left\n1062.5;Zürich;1\n3000;Rome, IT;0'],
  ['grouped digits', 'net pay;city;left\n1.062,5;Zürich;1\n3\u00a0000;Rome, IT;0'],
  ['tabs', 'net pay\tcity\tleft\n1062.5\tZürich\t1\n3000\tRome, IT\t0\n'],
  ['a byte-order mark', `\uFEFF${CLEAN}`],
  ['UTF-16', Buffer.from(`\uFEFF${CLEAN}`, 'utf16le')],
  ['CRLF', CLEAN.replaceAll('\n', '\r\n')],
  ['mixed line ends', CLEAN.replace('\n', '\r\n')],
  ['quotes', '"net pay","city","left"\n"1,062.5","Zürich","1"\n"3000", "Rome, IT" ,"0"\n'],
  ['other spellings', ' Net_Pay , CITY ,Left\n1.0625e3, zu\u0308rich ,1.0\n3000,"ROME,  it",0\n'],
  ['empty rows', CLEAN.replaceAll('\n', '\n\n,,\n  \n')],
  ['a title', `Staff, 2026\nsep=,\n,,\n${CLEAN}`],
  ['a row of totals', `${CLEAN}4062.5,Total,\n`],
  ['a repeated header', CLEAN.replace('3000', `${HEADER}3000`)],
  [
    'other columns',
    ',left,note,city,net pay,\n0,1,"a\nb",Zürich,1062.5,\n1,0,5" tall,"Rome, IT",3000,',
  ],
])('reads %s', async (_, contents) => {
  expect(await read(contents)).toEqual({ x: [-0.46875, 0, 1, 0, 0.5, 0, 0, 1], y: [1, 0] });
});

test('clamps, and encodes empty and unknown cells', async () => {
  expect(await read(`${HEADER}1e999,Oslo,1\n-5,,0\n1,,\n1,,7\nN/A,Zürich,1\n`)).toEqual({
    x: [1, 0, 0, 0, -1, 0, 0, 0, 0, 1, 1, 0],
    y: [1, 0, 1],
  });
});

test.each<[string | Buffer, RegExp]>([
  [`Title\n\n${HEADER}12 kg,Zürich,1`, /line 4, column 'net pay': '12 kg' is not a number/],
  [`${HEADER}0x10,Zürich,1`, /not a number/],
  [`${HEADER}"1,234",Zürich,1`, /line 2.*two ways.*--decimal/],
  ['net pay;city;left\n1.234;Zürich;1', /line 2.*two ways/],
  ['net pay\tcity\tleft\n1.234\tZürich\t1\n2,5\tZürich\t1', /line 3.*in doubt/],
  [`${CLEAN}1,Rome, IT,0`, /line 4: the row has 4 cell/],
  [`${CLEAN}Total`, /line 4: the row has 1 cell/],
  [`${HEADER}1,"Rome,0\n2,Bern,1\n3,Oslo",0\n`, /line 4: .* look like rows/],
  [`${CLEAN}1,"Rome,0\n`, /line 4: a quote is never closed/],
  [Buffer.from(CLEAN, 'latin1'), /line 2.*not UTF-8/],
  ['net pay,town,left\n1,Zürich,1', /no column 'city'/],
  ['net pay,city,City,left\n1,a,b,1', /two columns named 'city'/],
  [HEADER, /no row/],
  ['', /no header/],
])('refuses case %#, and says where and why', async (contents, message) => {
  await expect(read(contents)).rejects.toThrow(message);
});

test('a declared mark settles a doubtful number', async () => {
  const contents = 'net pay;city;left\n1.000;Zürich;1';
  expect((await read(contents, { decimal: 'comma' })).x[0]).toBe(-0.5);
  expect((await read(contents, { decimal: 'point' })).x[0]).toBeCloseTo(-0.9995, 6);
});

test('refuses a file or a row past the limits', async () => {
  const path = file(CLEAN);
  truncateSync(path, 5 * 2 ** 30);
  await expect(loadTable(path, schema)).rejects.toThrow(/the limit is 4294967296/);
  await expect(read(CLEAN + 'x'.repeat(2 ** 21))).rejects.toThrow(/line 4: a row is longer/);
});

test('keeps rows in order across blocks and chunks of the file', async () => {
  const rows = Array.from({ length: 20_000 }, (_, i) => `${(i % 5) * 1000},Zürich,${i % 2}`);
  const { x, y } = await read(HEADER + rows.join('\r\n'));
  expect(x.join()).toBe(rows.map((_, i) => [(i % 5) / 2 - 1, 0, 1, 0]).join());
  expect(y.join()).toBe(rows.map((_, i) => i % 2).join());
});

test('no row changes how another is encoded', async () => {
  const cell = fc.constantFrom('1.234', '2,5', '7', '', '1.000,5', '-3e9', '1,234', '0.5');
  await fc.assert(
    fc.asyncProperty(cell, cell, async (other, own) => {
      const table = (...cells: string[]) =>
        read(HEADER + cells.map((pay) => `"${pay}",Zürich,1`).join('\n')).catch(() => undefined);
      const both = await table(other, own);
      fc.pre(both !== undefined);
      expect(both!.x.slice(4)).toEqual((await table(own))!.x);
    }),
    { seed: 1, numRuns: 40 },
  );
});

test('the fingerprint follows the values, empty cells included, and not their spelling', async () => {
  const digest = async (row: string) =>
    (await loadTable(file(HEADER + `${row}\n`.repeat(5000)), schema)).fingerprint;
  const first = await digest(',,1');
  expect(await digest('NA,Oslo,1.0')).toBe(first);
  expect(await digest('2000,,1')).not.toBe(first);
});
