// A unit of privacy must be exactly one person. Splitting a person in two doubles what they
// contribute, and merging two lets one of them move the clipped total by twice the bound.
import Big from 'big.js';
import { FormatError, describe } from '../errors';
import type { Csv, Row } from './reader';
import { fold } from './names';
import { NumberList } from './number-list';
import { type NumberReader, isEmpty } from './numbers';

/** Whether ids that differ only in case, spacing or the way a number is written are one user. */
export type IdMatching = 'exact' | 'loose';

/** What databases, programs and spreadsheets write for no id, beside what they write for no number. */
const PLACEHOLDER =
  /^([-–—?.]+|nil|undefined|missing|unknown|n\.a\.?|[(<[](null|none|nil|na|blank|empty)[)>\]]|\[objectobject\]|#(null!|ref!|value!|name\?|num!|div\/0!))$/i;
/** In this spelling they are people's names. No program writes a missing value so. */
const NAMES = ['Na', 'Nan', 'Nil'];
const INVISIBLE = /[\s\p{Cc}\p{Default_Ignorable_Code_Point}]/gu;
const PRINTABLE_ASCII = /^[!-~]*$/;
/** A whole number that big.js prints as it stands. */
const CANONICAL = /^[1-9]\d{0,20}$/;
/** As programs write it. Any other id with an e between digits, such as 0e652381, is text. */
const SCIENTIFIC = /^[+-]?(?:[1-9]|\d[.,](\d+))e([+-]?)(\d{1,2})$/;
/** Its own constructor, so that no other user of big.js can change how a number prints. */
const Exact = Big();

/** An id without its letter case, spacing and Unicode form. */
function plain(id: string): string {
  if (PRINTABLE_ASCII.test(id)) return id.toLowerCase();
  // By way of upper case, ß meets SS.
  return fold(fold(id).replace(INVISIBLE, '').toUpperCase());
}

/** Whether an id stands for no id, so that it would pool everyone who has none. */
export function isMissingId(id: string): boolean {
  // Most ids have such a digit, and no placeholder does.
  if (/[1-9]/.test(id) || NAMES.includes(id)) return false;
  const text = plain(id);
  return isEmpty(text) || PLACEHOLDER.test(text);
}

/** Whether digits were lost, as in 1.23457E+15. Java's 1.234567E7 and R's 1.25e+08 lose none. */
function isRounded(text: string, matching?: IdMatching): boolean {
  const [, { length: decimals } = '', sign, exponent] = SCIENTIFIC.exec(text) ?? [];
  const power = sign === '-' || (!sign && decimals === 0) ? 0 : Number(exponent);
  // No float keeps 16 digits, and spreadsheets turn to this notation at 12.
  if (power >= 15) return true;
  if (sign !== '+' || power <= decimals) return false;
  // Six digits are also what C's %g rounds to, which only the data's holder can rule out.
  return power >= 11 || (decimals === 5 && matching !== 'exact');
}

/** What all spellings of an id share. A number that can be read in two ways has two such keys. */
function keysOf(text: string, numbers: NumberReader): string[] {
  if (CANONICAL.test(text) || (text.includes('e') && !SCIENTIFIC.test(text))) return [text];
  const readings = numbers.readings(text);
  if (readings.length === 0) return [text];
  return readings.map((digits) => Exact(digits.replace(/^\+/, '')).toString());
}

function differenceOf(a: string, b: string): string {
  if (a.toLowerCase() === b.toLowerCase()) return 'letter case';
  if (a.replace(INVISIBLE, '') === b.replace(INVISIBLE, '')) return 'spacing';
  if (a.normalize('NFKC') === b.normalize('NFKC')) return 'Unicode form';
  return plain(a) === plain(b) ? 'letter case, spacing or Unicode form' : 'how a number is written';
}

/** How each user's id was first written, and where. Millions of them would fill the heap as strings. */
class FirstSpellings {
  private bytes = Buffer.alloc(4096);
  private readonly ends = new NumberList(Float64Array);
  private readonly lines = new NumberList(Float64Array);

  add(id: string, line: number): void {
    const start = this.startOf(this.ends.length);
    if (start + 3 * id.length > this.bytes.length) {
      this.bytes = Buffer.concat([this.bytes], Math.ceil(1.5 * start) + 3 * id.length);
    }
    this.ends.push(start + this.bytes.write(id, start));
    this.lines.push(line);
  }

  checkSame(user: number, id: string): void {
    const first = this.bytes.toString('utf8', this.startOf(user), this.ends.at(user));
    if (first === id) return;
    throw new FormatError(
      `the user id ${describe(id)} is ambiguous: it differs from ${describe(first)} on line ` +
        `${this.lines.at(user)} only in ${differenceOf(first, id)}. Pass --user-ids exact if such ` +
        'ids are different people, or --user-ids loose if they are the same person.',
    );
  }

  private startOf(user: number): number {
    return user === 0 ? 0 : this.ends.at(user - 1);
  }
}

/** Numbers a file's users as they appear. Without `matching`, ids that may be the same are refused. */
export function userNumbering(
  csv: Pick<Csv, 'numbers' | 'indexOf' | 'cell'>,
  column: string,
  matching?: IdMatching,
): (row: Row) => number {
  const place = csv.indexOf(column);
  const known = new Map<string, number>();
  const spellings = matching ? undefined : new FirstSpellings();
  let count = 0;

  function numberOf(id: string, line: number): number {
    if (isMissingId(id)) {
      throw new FormatError(
        `the user id is ${id ? `missing (${describe(id)})` : 'empty'}, so the row cannot be ` +
          'protected. Fill in the id, or remove the row.',
      );
    }
    const text = plain(id);
    if (isRounded(text, matching)) {
      throw new FormatError(
        `the user id ${describe(id)} has been rounded, so it cannot be told from its neighbours. ` +
          'Export the ids again as text, with all of their digits.',
      );
    }
    const keys = matching === 'exact' ? [id] : keysOf(text, csv.numbers);
    if (matching === 'loose' && keys.length > 1) {
      // The reader refuses the number unless its usual reading may be taken.
      csv.numbers.read(text);
      keys.pop();
    }
    for (const key of keys) {
      const user = known.get(key);
      if (user === undefined) continue;
      spellings?.checkSame(user, id);
      return user;
    }
    for (const key of keys) known.set(key, count);
    spellings?.add(id, line);
    return count++;
  }
  return (row) => csv.cell(row, place, (id) => numberOf(id, row.line));
}
