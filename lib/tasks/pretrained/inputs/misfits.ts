const FAULTS = {
  empty: 'an empty text',
  label: 'a label that is missing or not among the labels',
  form: 'a field that is missing or of the wrong type',
  weight: 'a sampleWeight that is not a number from 0 up',
  token: 'a token that the tokenizer has and the model lacks',
  unanswered: 'no answer to learn from',
  template: 'messages that the chat template refuses',
  image: 'an image that cannot be read',
} as const;

export type Fault = keyof typeof FAULTS;

/** Why one row cannot be used. It never leaves the reading of private rows. */
export class Misfit extends Error {
  constructor(
    readonly fault: Fault,
    detail?: string,
  ) {
    super(detail ? `${FAULTS[fault]}: ${detail}` : FAULTS[fault]);
  }
}

/** How many rows have each fault, and contribute zero. `cut` rows were too long, and are used. */
export type Misfits = Partial<Record<Fault | 'cut', number>>;

export function faultsIn(misfits: Misfits): Fault[] {
  return (Object.keys(FAULTS) as Fault[]).filter((fault) => misfits[fault]);
}

export const spellFault = (fault: Fault): string => FAULTS[fault];

/** These counts are exact, so they are for the data's holder and never go into a result. */
export function noteMisfits(path: string, misfits: Misfits, note: (text: string) => void): void {
  const counts = faultsIn(misfits).map((fault) => `${misfits[fault]} with ${FAULTS[fault]}`);
  if (counts.length > 0) note(`${path}: rows that contribute nothing: ${counts.join(', ')}.`);
  if (misfits.cut) note(`${path}: ${misfits.cut} row(s) cut to the longest length.`);
}
