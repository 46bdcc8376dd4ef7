// The tokens that a language model is trained on, and those that it is prompted with.
import { ConfigurationError, UnsupportedModelError } from '../../../base/errors';
import type { Message } from './chat-template';
import { Misfit } from './misfits';
import { MOST_CHARACTERS, type Tokenizer } from './tokenizer';

/** The label of a token that the model reads and is not taught to write. */
export const IGNORED = -100;

/** `labels` are in line with `ids`, as transformers takes them. */
export interface Sequence {
  readonly ids: number[];
  readonly labels: number[];
  /** Whether tokens were dropped. */
  readonly cut: boolean;
}

/** The tokens that begin and end a text. */
export function boundsOf({ begin, stops, folder }: Tokenizer): [begin: number, end: number] {
  if (begin !== undefined && stops.length > 0) return [begin, stops[0]];
  throw new UnsupportedModelError(
    `${folder} names no token that ends a text. Set eos_token in its tokenizer_config.json.`,
  );
}

/** At most `most` tokens, cut from the left. The first `pinned` stay, if another can too. */
function lastOf(ids: readonly number[], most: number, pinned: number): number[] {
  if (ids.length <= most) return [...ids];
  const kept = pinned < most ? pinned : 0;
  return [...ids.slice(0, kept), ...ids.slice(ids.length - most + kept)];
}

/** A prompt as transformers encodes it, cut from the left. An empty one is the begin token. */
export function promptIds(tokenizer: Tokenizer, prompt: string, most: number): number[] {
  const { prefix } = tokenizer;
  const { ids } = tokenizer.tail(prompt, most);
  return ids.length > 0
    ? lastOf([...prefix, ...ids], most, prefix.length)
    : [boundsOf(tokenizer)[0]];
}

/** The start of a `{ text }` row. Unlike a prompt, it always has the begin token. */
export function openingIds(tokenizer: Tokenizer, text: string, most: number): number[] {
  return lastOf([boundsOf(tokenizer)[0], ...tokenizer.tail(text, most).ids], most, 1);
}

/** A long prompt gives way until the answer is whole, or has half of the length. */
function joined(
  tokenizer: Tokenizer,
  prompt: number[],
  rest: number[],
  labels: number[],
  maxLength: number,
): Sequence {
  const room = maxLength - Math.min(rest.length, Math.floor(maxLength / 2));
  const { prefix } = tokenizer;
  const kept = lastOf(prompt, room, prefix.every((id, i) => prompt[i] === id) ? prefix.length : 0);
  return {
    ids: [...kept, ...rest].slice(0, maxLength),
    labels: [...kept.map(() => IGNORED), ...labels].slice(0, maxLength),
    cut: prompt.length + rest.length > maxLength,
  };
}

/** A text that is cut loses its end token, so that the model does not learn to stop there. */
function answered(
  tokenizer: Tokenizer,
  prompt: number[],
  text: string,
  maxLength: number,
): Sequence {
  const answer = text.trim() ? tokenizer.head(text, maxLength) : [];
  if (answer.length === 0) throw new Misfit('empty');
  answer.push(boundsOf(tokenizer)[1]);
  return joined(tokenizer, prompt, answer, answer, maxLength);
}

export function textSequence(tokenizer: Tokenizer, text: string, maxLength: number): Sequence {
  return answered(tokenizer, openingIds(tokenizer, '', maxLength), text, maxLength);
}

export function completionSequence(
  tokenizer: Tokenizer,
  prompt: string,
  completion: string,
  maxLength: number,
): Sequence {
  return answered(tokenizer, promptIds(tokenizer, prompt, maxLength), completion, maxLength);
}

/** Only the ends of a huge message can be among the tokens that are kept. */
function abridged(content: string): string {
  const end = MOST_CHARACTERS / 2;
  return content.length <= 2 * end ? content : content.slice(0, end) + content.slice(-end);
}

function readMessages(given: unknown): Message[] {
  const misfit = (): Misfit =>
    new Misfit(
      'form',
      'messages must be a list of { role, content }, both strings, without tool calls',
    );
  if (!Array.isArray(given) || given.length === 0) throw misfit();
  return Array.from(given, (message) => {
    const { role, content, tool_calls: calls } = Object(message);
    if (typeof role !== 'string' || typeof content !== 'string' || calls?.length) throw misfit();
    return { role, content: abridged(content) };
  });
}

function templated<T>(render: () => T): T {
  try {
    return render();
  } catch (error) {
    throw new Misfit('template', (error as Error).message);
  }
}

function sharedLength(a: readonly number[], b: readonly number[]): number {
  const differing = a.findIndex((id, i) => id !== b[i]);
  return differing < 0 ? a.length : differing;
}

/** All that comes before the first answer is cut as a prompt is, and the rest from the right. */
export function chatSequence(tokenizer: Tokenizer, given: unknown, maxLength: number): Sequence {
  const { chat } = tokenizer;
  const messages = readMessages(given);
  const first = messages.findIndex(({ role, content }) => role === 'assistant' && content.trim());
  if (first < 0) throw new Misfit('unanswered');
  const { text, answers } = templated(() => chat.transcribe(messages.slice(0, first + maxLength)));
  const { start, ids: opening } = tokenizer.tail(text.slice(0, answers[0][0]), maxLength);
  const upTo = (end?: number): number[] =>
    tokenizer.head(text.slice(start, end), opening.length + maxLength);
  const ids = upTo();
  const labels = ids.map(() => IGNORED);
  for (const answer of answers) {
    // The tokenizer gives no offsets. A token that straddles a place is counted as after it.
    const [from, to] = answer.map((place) => sharedLength(upTo(place), ids));
    for (let i = from; i < to; i++) labels[i] = ids[i];
    if (to === ids.length) break;
  }
  const split = Math.max(1, sharedLength(opening, ids));
  const prompt = [...(start > 0 ? tokenizer.prefix : []), ...ids.slice(0, split)];
  const sequence = joined(tokenizer, prompt, ids.slice(split), labels.slice(split), maxLength);
  if (sequence.labels.every((label) => label === IGNORED)) throw new Misfit('unanswered');
  return sequence;
}

/** A conversation up to where the assistant's next answer begins, cut from the left. */
export function chatIds(tokenizer: Tokenizer, messages: unknown, most: number): number[] {
  const { chat, prefix } = tokenizer;
  try {
    const read = readMessages(messages);
    const { start, ids } = tokenizer.tail(
      templated(() => chat.render(read, true)),
      most,
    );
    if (start > 0) ids.unshift(...prefix);
    return lastOf(ids, most, prefix.every((id, i) => ids[i] === id) ? prefix.length : 0);
  } catch (cause) {
    if (!(cause instanceof Misfit)) throw cause;
    throw new ConfigurationError(`The conversation has ${cause.message}.`);
  }
}

/** The tokens that end an answer in a conversation. */
export function chatStops(tokenizer: Tokenizer): number[] {
  const ending = tokenizer.head(tokenizer.chat.endOfTurn ?? '', 1);
  return [...new Set([...tokenizer.stops, ...ending])];
}
