import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { draftSchema, featureCount, parseSchema } from '../../../lib/tasks/tables';
import { file } from '../../base/csv/files';

const stored = JSON.parse(
  readFileSync(join(__dirname, '../../cli/fixtures/schema-v1.json'), 'utf8'),
);
const withColumn = (column: object) => ({ ...stored, columns: [...stored.columns, column] });

test('opens a version 1 schema', () => {
  expect(featureCount(parseSchema(stored, 'schema'))).toBe(2 + 2 + 3);
});

test.each<[object, RegExp]>([
  [{ ...stored, version: 2 }, /version/],
  [{ ...stored, userid: 'id' }, /Unrecognized key: "userid"/],
  [{ ...stored, label: 'cost' }, /'cost' must be one of the columns/],
  [{ ...stored, userId: 'Age' }, /must not also be among/],
  [withColumn({ name: 'AGE', type: 'number', min: 0, max: 1 }), /listed twice/],
  [withColumn({ name: 'a', type: 'number', min: 1, max: 1 }), /columns\[4\]: min must be below/],
  [withColumn({ name: 'a', type: 'category', categories: ['x', 'X'] }), /listed twice/],
  [withColumn({ name: 'a', type: 'category', categories: [...Array(9999).keys()] }), /limit/],
])('refuses bad schema %#', (json, message) => {
  expect(() => parseSchema(json, 'schema')).toThrow(message);
});

test.each([
  'name,kg,ward,sick\nAnn,61.5,B,1\nBo,NA,a,0\nCy,93,b,0\n',
  'Weights, by ward;;;\n\nname;kg;ward;sick\r\nAnn;61,5;B;1\r\nBo;NA;a;0\r\nCy;93;b;0\r\n',
])('drafts rounded ranges and categories, and leaves names out (%#)', async (contents) => {
  const { schema, omitted } = await draftSchema(file(contents));
  expect(schema).toEqual({
    version: 1,
    draft: true,
    label: 'sick',
    columns: [
      { name: 'kg', type: 'number', min: 60, max: 100 },
      { name: 'ward', type: 'category', categories: ['a', 'B'] },
      { name: 'sick', type: 'category', categories: ['0', '1'] },
    ],
  });
  expect(omitted).toEqual([expect.stringContaining("'name'")]);
});
