// From prompts as texts to answers as texts. generation.ts continues the tokens.
import { ConfigurationError, checkInteger, checkOptions, describe } from '../../base/errors';
import { GENERATION_OPTIONS, type GenerationOptions, generateTokens } from './generation';
import type { Held, HeldGenerator } from './held';
import { type Message, chatIds, chatStops, openingIds, promptIds } from './inputs';

/**
 * What to go on from, in the form of the rows that the model was trained on. A string is a `prompt`,
 * and a list of messages is one conversation. A `text` is the opening of one, and may be empty.
 */
export type Prompt =
  | string
  | readonly Message[]
  | { readonly prompt: string }
  | { readonly text: string }
  | { readonly messages: readonly Message[] };

export interface GenerateOptions extends Omit<GenerationOptions, 'stopTokens'> {
  /** Tokens that end an answer, beside the model's own, each as its text or its id. */
  readonly stopTokens?: readonly (string | number)[];
}

const isConversation = (given: unknown): given is Message[] =>
  Array.isArray(given) && given.length > 0 && 'role' in Object(given[0]);

function encoded(
  { tokenizer }: HeldGenerator,
  given: unknown,
  most: number,
): { ids: number[]; chats: boolean } {
  if (typeof given === 'string') return { ids: promptIds(tokenizer, given, most), chats: false };
  const fields = Object.entries(isConversation(given) ? { messages: given } : Object(given));
  const [form, value] = fields.length === 1 ? fields[0] : [];
  if (form === 'messages') return { ids: chatIds(tokenizer, value, most), chats: true };
  if ((form === 'prompt' || form === 'text') && typeof value === 'string')
    return {
      ids: (form === 'text' ? openingIds : promptIds)(tokenizer, value, most),
      chats: false,
    };
  throw new ConfigurationError(
    'A prompt must be a string, a list of { role, content }, or one of { prompt }, { text } and { messages }.',
  );
}

function stopsOf({ tokenizer }: HeldGenerator, given: unknown): number[] {
  if (!Array.isArray(given))
    throw new ConfigurationError(
      `stopTokens must be a list, such as ['\\n'], got ${describe(given)}.`,
    );
  return given.map((token) => {
    if (typeof token !== 'string') return token;
    const ids = tokenizer.head(token, 2);
    if (ids.length === 1) return ids[0];
    throw new ConfigurationError(
      `stopTokens has ${describe(token)}, which is not one token of this model. Give a shorter text, or an id.`,
    );
  });
}

export async function generate(
  held: Held,
  prompts: Prompt | readonly Prompt[],
  options: GenerateOptions = {},
): Promise<string | string[]> {
  if (held.task !== 'generate') {
    throw new ConfigurationError(
      `This model has the task '${held.task}'. Use predict, or load a language model for the task 'generate'.`,
    );
  }
  checkOptions('generate', options, GENERATION_OPTIONS);
  const { network, tokenizer } = held;
  const wanted = checkInteger('maxNewTokens', options.maxNewTokens ?? 50, { min: 0 });
  // A long prompt gives way to the answer, up to half of the model's positions.
  const most = network.positions - Math.min(wanted, network.positions >> 1);
  const several = Array.isArray(prompts) && !isConversation(prompts);
  const all = (several ? Array.from(prompts) : [prompts]).map((prompt) =>
    encoded(held, prompt, most),
  );
  const own = all.some(({ chats }) => chats) ? chatStops(tokenizer) : tokenizer.stops;
  const stopTokens = [...own, ...stopsOf(held, options.stopTokens ?? [])];
  const added = await generateTokens(
    network,
    all.map(({ ids }) => ids),
    { ...options, stopTokens },
  );
  const texts = added.map((tokens, i) => tokenizer.decode(tokens, all[i].ids));
  return several ? texts : texts[0];
}
