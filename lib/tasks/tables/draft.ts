import { FormatError, describe } from '../../base/errors';
import { type CsvOptions, openCsv } from '../../base/csv/reader';
import { LIMITS } from '../../base/csv/limits';
import { fold } from '../../base/csv/names';
import { isEmpty, numberIn } from '../../base/csv/numbers';
import { type Column, type Schema, parseSchema } from './schema';

/** A column of text with more values than this is taken for names or free text, and left out. */
const MOST_CATEGORIES = 100;
/** A label of whole numbers with no more values than this is taken for classes. */
const MOST_NUMBERED_CLASSES = 10;

export interface DraftOptions extends CsvOptions {
  /** The default is the last column. */
  label?: string;
  userId?: string;
  /** Declares that the file needs no protection, so that the result is not marked as a draft. */
  public?: boolean;
}

export interface Draft {
  readonly schema: Schema;
  /** Why each column that is not in the schema was left out. */
  readonly omitted: string[];
}

interface Survey {
  /** The first spelling of each value, up to one more than is allowed. */
  readonly values: Map<string, string>;
  numbers: number;
  texts: number;
  /** The first refusal of a cell as a number. */
  refusal?: FormatError;
  min: number;
  max: number;
}

/** Widens a range to round figures, so that its ends are not two people's exact values. */
function roundedOut(min: number, max: number): { min: number; max: number } {
  const unit = 10 ** Math.floor(Math.log10((max - min) / 2));
  const clean = (value: number): number => Number(value.toPrecision(15)) + 0;
  return { min: clean(Math.floor(min / unit) * unit), max: clean(Math.ceil(max / unit) * unit) };
}

/** The column, or the reason that there is none. */
function columnOf(name: string, survey: Survey, isLabel: boolean): Column | string {
  const { values, numbers, texts, refusal, min, max } = survey;
  const categories = [...values.values()].sort(new Intl.Collator('en', { numeric: true }).compare);
  if (values.size < 2) return 'it has fewer than two values';
  if (numbers > 0 && texts === 0) {
    if (min === max) return 'it has fewer than two values';
    const few = values.size <= MOST_NUMBERED_CLASSES;
    const isClass = isLabel && few && categories.every((text) => Number.isInteger(Number(text)));
    if (!isClass) return { name, type: 'number', ...roundedOut(min, max) };
  } else if (values.size > MOST_CATEGORIES) {
    if (numbers > texts) throw refusal;
    return `it has more than ${MOST_CATEGORIES} different values`;
  } else if (!isLabel && values.size === numbers + texts) return 'every row has its own value';
  return { name, type: 'category', categories };
}

/** Reads a schema off a file. This is not private: the result reveals the file's values. */
export async function draftSchema(path: string, options: DraftOptions = {}): Promise<Draft> {
  const named = [options.label, options.userId].filter((name) => name !== undefined);
  const csv = await openCsv(path, undefined, options);
  const { names } = csv;
  if (names.length > LIMITS.columns) {
    throw new FormatError(`${path} has ${names.length} columns. The limit is ${LIMITS.columns}.`);
  }
  const absent = named.find((name) => csv.indexOf(name) < 0);
  if (absent !== undefined) {
    throw new FormatError(
      `${path} has no column ${describe(absent)}. Its header is ${describe(names)}.`,
    );
  }
  const labelAt = options.label === undefined ? names.length - 1 : csv.indexOf(options.label);
  const userAt = options.userId === undefined ? -1 : csv.indexOf(options.userId);
  const surveys = names.map((): Survey => {
    return { values: new Map(), numbers: 0, texts: 0, min: Infinity, max: -Infinity };
  });
  const read = (cell: string): number => csv.numbers.read(cell);

  for await (const row of csv.rows) {
    surveys.forEach((survey, index) => {
      const cell = csv.cell(row, index, String);
      // 'None' is an empty cell among numbers, and a value among categories.
      if (cell === '' || index === userAt) return;
      if (survey.values.size <= MOST_CATEGORIES && !survey.values.has(fold(cell))) {
        survey.values.set(fold(cell), cell);
      }
      if (isEmpty(cell)) return;
      if (numberIn(cell, csv.numbers.mark) === undefined) {
        survey.texts++;
        survey.refusal ??= new FormatError(
          `${path}, line ${row.line}, column ${describe(names[index])}: ${describe(cell)} is not a number, as the rest of the column is.`,
        );
        return;
      }
      const value = csv.cell(row, index, read);
      survey.numbers++;
      survey.min = Math.min(survey.min, value);
      survey.max = Math.max(survey.max, value);
    });
  }

  const columns: Column[] = [];
  const omitted: string[] = [];
  names.forEach((name, index) => {
    if (index === userAt || name === '') return;
    const column = columnOf(name, surveys[index], index === labelAt);
    if (typeof column !== 'string') columns.push(column);
    else if (index !== labelAt) omitted.push(`${describe(name)} is left out: ${column}.`);
    else throw new FormatError(`${describe(name)} cannot be the label: ${column}. Use --label.`);
  });
  if (columns.length < 2) throw new FormatError(`${path} has no usable column beside the label.`);
  const draft = options.public ? undefined : true;
  const schema = { version: 1, draft, label: names[labelAt], userId: names[userAt], columns };
  return { schema: parseSchema(schema, `The draft for ${path}`), omitted };
}
