// The makers' JavaScript tokenizer, brought in line with the Rust one that Python uses.
import { createRequire } from 'node:module';
import { FormatError } from '../../../base/errors';
import type { Settings } from './settings';

interface PreTokenizer {
  pattern?: RegExp | null;
  tokenizers?: (PreTokenizer | null)[];
}

/** What is used of it. The package's own declarations do not resolve from CommonJS. */
export interface Engine {
  readonly added_tokens: readonly { id: number; content: string; lstrip: boolean }[];
  readonly pre_tokenizer: PreTokenizer | null;
  normalizer: ((text: string) => string) | null;
  post_processor:
    | ((
        first: unknown[],
        second: unknown[] | null,
      ) => { tokens: unknown[]; token_type_ids?: number[] })
    | null;
  encode(text: string, options: { add_special_tokens: boolean }): { ids: number[] };
  decode(
    ids: number[],
    options: { skip_special_tokens: boolean; clean_up_tokenization_spaces: boolean },
  ): string;
  token_to_id(token: string): number | undefined;
  id_to_token(id: number): string | undefined;
}

const RARE_IDEOGRAPH =
  /[\u{20000}-\u{2a6df}\u{2a700}-\u{2b81f}\u{2b920}-\u{2ceaf}\u{2f800}-\u{2fa1f}]/gu;

/** In Rust, spaces and digits are Unicode's. JavaScript's differ, as at U+0085, U+FEFF and ½. */
function useUnicodeClasses(stage: PreTokenizer | null): void {
  stage?.tokenizers?.forEach(useUnicodeClasses);
  if (!stage?.pattern?.unicode) return;
  const { source, flags } = stage.pattern;
  const classes: Partial<Record<string, string>> = {
    '\\s': '\\p{White_Space}',
    '\\S': '\\P{White_Space}',
    ...(source.startsWith('[^\\d]+|\\d') && { '\\d': '\\p{N}' }),
  };
  stage.pattern = new RegExp(
    source.replace(/\\./g, (escape) => classes[escape] ?? escape),
    flags,
  );
}

function mendBertNormalizer(engine: Engine, settings: Settings): void {
  const normalize = engine.normalizer!;
  engine.normalizer = (text) => {
    // Rust lowers one letter at a time, so it never writes a final sigma.
    if (settings.lowercase) text = text.replaceAll('Σ', 'σ');
    return normalize(settings.handle_chinese_chars ? text.replace(RARE_IDEOGRAPH, ' $& ') : text);
  };
}

function withoutLastSpaces(text: string): string {
  let end = text.length;
  while (end > 0 && /\p{White_Space}/u.test(text[end - 1])) end--;
  return text.slice(0, end);
}

/** A token such as RoBERTa's <mask> takes the spaces before it, which again are Unicode's. */
function mendStripping(engine: Engine): void {
  for (const token of engine.added_tokens.filter(({ lstrip }) => lstrip)) {
    const encode = engine.encode.bind(engine);
    token.lstrip = false;
    engine.encode = (text, options) => {
      const parts = text.split(token.content);
      const last = parts.pop();
      return encode([...parts.map(withoutLastSpaces), last].join(token.content), options);
    };
  }
}

/** Where the two files differ on these, transformers follows tokenizer_config.json. */
function applySettings(
  { normalizer, pre_tokenizer: splitter }: Settings,
  settings: Settings,
): void {
  const overrides = [
    [normalizer, 'BertNormalizer', 'lowercase', settings.do_lower_case],
    [normalizer, 'BertNormalizer', 'strip_accents', settings.strip_accents],
    [normalizer, 'BertNormalizer', 'handle_chinese_chars', settings.tokenize_chinese_chars],
    [splitter, 'ByteLevel', 'add_prefix_space', settings.add_prefix_space],
  ] as [Settings | null, string, string, unknown][];
  for (const [stage, type, name, value] of overrides) {
    if (stage?.type === type && typeof value === 'boolean') stage[name] = value;
  }
}

/** `definition` is the contents of the tokenizer.json at `path`, and `settings` of its config. */
export function openEngine(definition: Settings, settings: Settings, path: string): Engine {
  const { Tokenizer } = createRequire(__filename)('@huggingface/tokenizers');
  applySettings(definition, settings);
  try {
    const engine: Engine = new Tokenizer(definition, {});
    useUnicodeClasses(engine.pre_tokenizer);
    mendStripping(engine);
    if ((definition.post_processor as Settings | null)?.type === 'RobertaProcessing') {
      // In Rust, both texts of a pair have the type 0.
      const lay = engine.post_processor!;
      engine.post_processor = (...texts) => {
        const { tokens } = lay(...texts);
        return { tokens, token_type_ids: tokens.map(() => 0) };
      };
    }
    const normalizer = definition.normalizer as Settings | null;
    if (normalizer?.type === 'BertNormalizer') mendBertNormalizer(engine, normalizer);
    return engine;
  } catch (cause) {
    throw new FormatError(
      `${path} is not a tokenizer that can be read (${(cause as Error).message}). Restore the file that came with the weights.`,
      { cause },
    );
  }
}
