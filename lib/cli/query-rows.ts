import { type CsvOptions, type Row, openCsv } from '../base/csv/reader';
import { type IdMatching, userNumbering } from '../base/csv/ids';
import { LIMITS } from '../base/csv/limits';
import { FormatError } from '../base/errors';
import { Collected } from '../privacy/ledger/queries/collected';
import { type Query, valueColumnOf } from '../privacy/ledger/queries/query';

/** Streams the columns that a query needs, so that a faulty file is refused before any charge. */
export async function queryRows(
  path: string,
  query: Query,
  options: CsvOptions & { userIds?: IdMatching },
): Promise<Collected> {
  const { unitColumn, groupBy } = query;
  const column = valueColumnOf(query);
  const names = [unitColumn, groupBy, column?.name].filter((name) => name !== undefined);
  const csv = await openCsv(path, names, options);
  function reader<T>(
    name: string | undefined,
    read: (cell: string) => T,
  ): (row: Row) => T | undefined {
    if (name === undefined) return () => undefined;
    const place = csv.indexOf(name);
    return (row) => csv.cell(row, place, read);
  }
  const unitOf = userNumbering(csv, unitColumn, options.userIds);
  const groupOf = reader(groupBy, String);
  const valueOf = reader(column?.name, (cell) =>
    column!.isNumeric ? csv.numbers.read(cell) : cell,
  );

  const table = new Collected(query, csv.numbers.mark);
  let read = 0;
  for await (const row of csv.rows) {
    if (++read > LIMITS.rows) {
      throw new FormatError(`${path} is past the limit of ${LIMITS.rows} rows.`);
    }
    table.add(unitOf(row), groupOf(row), valueOf(row));
  }
  return table;
}
