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
  readonly added_tokens: readonly { id: number; content: string; special: boolean }[];
  readonly pre_tokenizer: PreTokenizer | null;
  normalizer: ((text: string) => string) | null;
  readonly post_processor:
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

/** `definition` is the contents of the tokenizer.json at `path`. */
export function openEngine(definition: Settings, path: string): Engine {
  const { Tokenizer } = createRequire(__filename)('@huggingface/tokenizers');
  try {
    const engine: Engine = new Tokenizer(definition, {});
    useUnicodeClasses(engine.pre_tokenizer);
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
