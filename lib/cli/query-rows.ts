import { type CsvOptions, openCsv } from '../data/csv';
import { LIMITS } from '../data/limits';
import { fold } from '../data/names';
import { FormatError } from '../errors';
import type { Label, Query } from '../ledger/queries/query';

type Reader = (cell: string) => Label;

/** Gives a cell the spelling that the query declared for it. */
function spelledAs(labels?: readonly Label[]): Reader {
  const declared = new Map(labels?.map((label) => [fold(String(label)), label]));
  return (cell) => (labels?.includes(cell) ? cell : (declared.get(fold(cell)) ?? cell));
}

/** Reads the columns that a query needs, so that a faulty file is refused before any charge. */
export async function queryRows(
  path: string,
  query: Query,
  options: CsvOptions,
): Promise<object[]> {
  const { unitColumn, groupBy } = query;
  const column = query.kind === 'count' ? undefined : query.column;
  const names = [unitColumn, groupBy, column].filter((name) => name !== undefined);
  const csv = await openCsv(path, names, options);
  const categories = query.kind === 'histogram' ? query.categories : undefined;
  const readers = new Map<string | undefined, Reader>([
    [column, categories ? spelledAs(categories) : (cell) => csv.numbers.read(cell)],
    [groupBy, spelledAs(query.groups)],
    [unitColumn, fold],
  ]);
  const places = names.map((name) => csv.indexOf(name));
  const rows: object[] = [];
  for await (const row of csv.rows) {
    const cells = names.map((name, i) => [name, csv.cell(row, places[i], readers.get(name)!)]);
    if (rows.push(Object.fromEntries(cells)) > LIMITS.rows) {
      throw new FormatError(`${path} is past the limit of ${LIMITS.rows} rows.`);
    }
  }
  return rows;
}
