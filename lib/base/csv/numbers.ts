import { FormatError, describe } from '../errors';

export type DecimalMark = 'point' | 'comma';

const EMPTY = /^(|na|n\/a|#n\/a|<na>|nan|null|\\n|none|[-–—?.])$/i;
const WHOLE = /^-?\d+$/;
/** A thousand and more with one mark, and a little over one with the other. */
const EITHER = /^[+-]?[1-9]\d{0,2}[.,]\d{3}$/;
const FORMS: Record<DecimalMark, RegExp> = {
  point: /^[+-]?((\d+|[1-9]\d{0,2}([, '’]\d{3})+)(\.\d*)?|\.\d+)(e[+-]?\d+)?$/i,
  comma: /^[+-]?((\d+|[1-9]\d{0,2}([. '’]\d{3})+)(,\d*)?|,\d+)(e[+-]?\d+)?$/i,
};
const PLAIN: Record<DecimalMark, RegExp> = { point: /^-?\d+\.\d+$/, comma: /^-?\d+,\d+$/ };
const OTHER = { point: 'comma', comma: 'point' } as const;

export function isEmpty(cell: string): boolean {
  return EMPTY.test(cell);
}

function tidy(cell: string): string {
  return cell.replace(/\s/g, ' ').replace('−', '-').trim();
}

/** The number with a decimal point and no grouping. */
function digitsAs(text: string, mark: DecimalMark): string | undefined {
  if (!FORMS[mark].test(text)) return undefined;
  return text.replace(mark === 'point' ? /[, '’]/g : /[. '’]/g, '').replace(',', '.');
}

function valueAs(text: string, mark: DecimalMark): number | undefined {
  const digits = digitsAs(text, mark);
  return digits === undefined ? undefined : Number(digits);
}

/** The cell's value with either mark, `usual` first, or undefined if it is no number. */
export function numberIn(cell: string, usual: DecimalMark): number | undefined {
  const text = tidy(cell);
  return valueAs(text, usual) ?? valueAs(text, OTHER[usual]);
}

/**
 * Reads one file's numbers. A value depends on its own cell alone, since a row that changed how
 * others are read would escape the clipping bound. Other rows can only cause a refusal.
 */
export class NumberReader {
  private doubtful?: string;
  private contrary?: string;

  /** `mark` is the one that was `declared`, or else the usual one for the file's delimiter. */
  constructor(
    readonly mark: DecimalMark,
    private readonly declared: boolean,
  ) {}

  /** NaN for an empty cell. */
  read(cell: string): number {
    const value = this.tryRead(cell);
    if (value !== undefined) return value;
    const kind = this.declared ? `a number with a decimal ${this.mark}` : 'a number';
    throw new FormatError(
      `${describe(cell)} is not ${kind}. Write it without units or symbols, or leave it empty.`,
    );
  }

  /** Undefined for a cell that is no number. One that is in doubt is still refused. */
  tryRead(cell: string): number | undefined {
    const { mark, declared } = this;
    if (WHOLE.test(cell)) return Number(cell);
    if (PLAIN[mark].test(cell) && (declared || this.doubtful || !EITHER.test(cell))) {
      return Number(mark === 'point' ? cell : cell.replace(',', '.'));
    }
    const text = tidy(cell);
    if (isEmpty(text)) return NaN;
    const value = declared ? valueAs(text, mark) : numberIn(text, mark);
    if (value !== undefined && !declared) this.weigh(text);
    return value;
  }

  /** The digits of each number that a cell may be, the usual reading first. None is rounded. */
  readings(cell: string): string[] {
    const text = tidy(cell);
    const usual = digitsAs(text, this.mark);
    if (usual !== undefined && (this.declared || !EITHER.test(text))) return [usual];
    return [usual, digitsAs(text, OTHER[this.mark])].filter((digits) => digits !== undefined);
  }

  private weigh(text: string): void {
    const remedy = 'Say which mark is the decimal one with --decimal point or --decimal comma.';
    if (EITHER.test(text)) {
      if (!text.includes(this.mark === 'point' ? '.' : ',')) {
        throw new FormatError(`${describe(text)} can be read in two ways. ${remedy}`);
      }
      this.doubtful ??= text;
    } else if (valueAs(text, this.mark) === undefined) this.contrary ??= text;
    if (this.doubtful && this.contrary) {
      const both = `${describe(this.doubtful)} and ${describe(this.contrary)}`;
      throw new FormatError(`the file has both ${both}, so the first is in doubt. ${remedy}`);
    }
  }
}
