import { existsSync } from 'node:fs';
import { join } from 'node:path';
import { UnsupportedModelError, checkInteger } from '../../../base/errors';
import { ChatTemplate } from './chat-template';
import { type Settings, readSettings } from './settings';
import { type Engine, openEngine } from './tokenizer-engine';

/** No more of a text than this is read, however few tokens it has given. */
export const MOST_CHARACTERS = 2 ** 20;
/** Tokens this near to a cut are not trusted. A word that WordPiece splits has at most 100. */
const MARGIN = 128;
const LONE_SURROGATE = /\p{Cs}/gu;

export interface Encoding {
  readonly ids: number[];
  /** Which text of a pair each token belongs to. */
  readonly types: number[];
}

/** A special token, or the place of the first or second text. */
interface Slot {
  readonly holds: number | 'first' | 'second';
  readonly type: number;
}

function layoutOf(engine: Engine, pair: boolean): Slot[] {
  const texts = [Symbol(), Symbol()];
  const laid = engine.post_processor?.([texts[0]], pair ? [texts[1]] : null);
  const tokens = laid?.tokens ?? [texts[0]];
  // A processor that adds no tokens leaves the second text out.
  if (pair && !tokens.includes(texts[1])) tokens.push(texts[1]);
  return tokens.map((token, i) => ({
    holds:
      (['first', 'second'] as const)[texts.indexOf(token as symbol)] ??
      engine.token_to_id(token as string),
    type: laid?.token_type_ids?.[i] ?? Number(token === texts[1]),
  }));
}

/** The special tokens by role, as in `eos_token`. Older files give each as an object. */
function specialTokensOf(settings: Settings): Record<string, string> {
  const named = Object.entries(settings)
    .filter(([name]) => name.endsWith('_token'))
    .map(([name, token]) => [name, (token as Settings | null)?.content ?? token]);
  return Object.fromEntries(named.filter(([, token]) => typeof token === 'string'));
}

/** The tokenizer in a model's folder. It gives the ids that transformers does, and never pads. */
export class Tokenizer {
  /** The tokens after which nothing more is generated. The first is the one that ends a text. */
  readonly stops: readonly number[];
  /** The token before a text, if the model has one. */
  readonly begin: number | undefined;
  /** The tokens that the tokenizer itself puts before a single text. GPT-2 has none. */
  readonly prefix: readonly number[];
  /** The longest input that the model declares, if it does. */
  readonly maxLength: number | undefined;
  private readonly engine: Engine;
  private readonly settings: Settings;
  private readonly lowers: boolean;
  private readonly layouts: [single: Slot[], pair: Slot[]];
  private template?: ChatTemplate;

  constructor(readonly folder: string) {
    const path = join(folder, 'tokenizer.json');
    if (!existsSync(path)) {
      throw new UnsupportedModelError(
        `${folder} has no tokenizer.json. Write one in Python, with ` +
          'AutoTokenizer.from_pretrained(model).save_pretrained(folder).',
      );
    }
    const read = (name: string): Settings => readSettings(folder, `${name}.json`);
    const [map, own] = [read('special_tokens_map'), read('tokenizer_config')];
    const engine = (this.engine = openEngine(read('tokenizer'), own, path));
    // transformers lets the map decide only in folders from before added_tokens_decoder.
    this.settings = own.added_tokens_decoder ? { ...map, ...own } : { ...own, ...map };
    this.layouts = [layoutOf(engine, false), layoutOf(engine, true)];
    const holdings = this.layouts[0].map(({ holds }) => holds);
    this.prefix = holdings.slice(0, holdings.indexOf('first')) as number[];

    const configs = [read('generation_config'), read('config')];
    const named = specialTokensOf(this.settings);
    const idsOf = (role: string): number[] =>
      [
        engine.token_to_id(named[role]),
        ...configs.flatMap((config) => config[`${role}_id`]),
      ].filter(
        (id): id is number => typeof id === 'number' && engine.id_to_token(id) !== undefined,
      );
    this.stops = [...new Set(idsOf('eos_token'))];
    this.begin = idsOf('bos_token').at(0) ?? this.stops.at(0);

    const sentences = read('sentence_bert_config');
    this.lowers = sentences.do_lower_case === true;
    // transformers writes 1e30 for no limit.
    this.maxLength = [sentences.max_seq_length, own.model_max_length].find(
      (length): length is number => Number.isSafeInteger(length),
    );
  }

  /** Refuses a model that has no chat template, or one that cannot be used. */
  get chat(): ChatTemplate {
    const markers = (): string[] => this.engine.added_tokens.map(({ content }) => content);
    const { folder, settings } = this;
    return (this.template ??= new ChatTemplate(
      folder,
      settings.chat_template,
      specialTokensOf(settings),
      markers(),
    ));
  }

  /** The first `most` tokens of a text, with none added. */
  head(text: string, most: number): number[] {
    for (let size = 6 * (most + MARGIN); ; size *= 4) {
      const ids = this.all(text.slice(0, Math.min(size, MOST_CHARACTERS)));
      if (ids.length >= most + MARGIN || size >= Math.min(text.length, MOST_CHARACTERS)) {
        return ids.slice(0, most);
      }
    }
  }

  /** A place from which a text has the same last `most` tokens, and all tokens from there on. */
  tail(text: string, most: number): { start: number; ids: number[] } {
    for (let size = 6 * (most + MARGIN); ; size *= 4) {
      let start = Math.max(0, text.length - Math.min(size, MOST_CHARACTERS));
      // A word is divided from its beginning, so a cut inside one could move all of its tokens.
      const gap = start > 0 ? text.slice(start, start + size / 2).search(/\S\s/) : -1;
      start += gap + 1;
      const ids = this.all(text.slice(start));
      if (ids.length >= most + MARGIN || size >= Math.min(text.length, MOST_CHARACTERS)) {
        return { start, ids };
      }
    }
  }

  /** Refuses a length that leaves no room for a token of each text of a pair. */
  checkLength(maxLength: unknown): number {
    return checkInteger('maxLength', maxLength, { min: this.layouts[1].length });
  }

  /** A text or a pair with its special tokens, cut as transformers' `truncation=True` cuts it. */
  encode(text: string, pair: string | undefined, maxLength: number): Encoding {
    const layout = this.layouts[pair ? 1 : 0];
    const room = maxLength - layout.filter(({ holds }) => typeof holds === 'number').length;
    const [first, second] = pair ? this.share(text, pair, room) : [this.head(text, room), []];
    const parts = layout.map(({ holds }) =>
      typeof holds === 'number' ? [holds] : { first, second }[holds],
    );
    return {
      ids: parts.flat(),
      types: parts.flatMap((part, i) => part.map(() => layout[i].type)),
    };
  }

  /** Whether an encoding has nothing but the special tokens of a single text. */
  isBlank({ ids }: Encoding): boolean {
    return ids.length < this.layouts[0].length;
  }

  /**
   * The text of some tokens, without the special ones. Give the tokens `before` them to keep a
   * space at the start, which Llama's decoder drops from a whole text.
   */
  decode(ids: ArrayLike<number>, before: ArrayLike<number> = []): string {
    const spell = (tokens: number[]): string => {
      // An output layer may have more rows than there are tokens.
      const known = tokens.filter((id) => this.engine.id_to_token(id) !== undefined);
      const options = { skip_special_tokens: true, clean_up_tokenization_spaces: false };
      return known.length === 0 ? '' : this.engine.decode(known, options);
    };
    const [earlier, own] = [Array.from(before), Array.from(ids)];
    const [start, whole] = [spell(earlier), spell([...earlier, ...own])];
    return whole.startsWith(start) ? whole.slice(start.length) : spell(own);
  }

  private all(text: string): number[] {
    const formed = text.replace(LONE_SURROGATE, '\uFFFD');
    const cased = this.lowers ? formed.toLowerCase() : formed;
    return this.engine.encode(cased, { add_special_tokens: false }).ids;
  }

  /** The longer text is cut first. Where both are cut, it has the odd token. */
  private share(text: string, pair: string, room: number): number[][] {
    const both = [this.head(text, room), this.head(pair, room)];
    let lengths = both.map(({ length }) => length);
    if (room % 2 === 1 && lengths.every((length) => length === room)) {
      lengths = [text, pair].map((whole) => {
        const part = whole.slice(0, MOST_CHARACTERS / 16);
        return (this.all(part).length * whole.length) / part.length;
      });
    }
    const shorter = lengths[0] > lengths[1] ? 1 : 0;
    const kept = Math.min(both[shorter].length, Math.floor(room / 2));
    return both.map((ids, i) => ids.slice(0, i === shorter ? kept : room - kept));
  }
}
