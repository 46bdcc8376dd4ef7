import { existsSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { UnsupportedModelError } from '../../../base/errors';
import { compileTemplate } from './jinja';

/** One turn of a conversation. */
export interface Message {
  /** Usually 'system', 'user' or 'assistant'. */
  role: string;
  /** What was said. */
  content: string;
}

/** A conversation as the model reads it, and where each of the assistant's turns starts and ends. */
export interface Transcript {
  readonly text: string;
  readonly answers: readonly (readonly [start: number, end: number])[];
}

/** Unicode sets these aside for a program's own use. */
const NONCHARACTERS = Array.from({ length: 32 }, (_, i) => String.fromCharCode(0xfdd0 + i));

function sourceOf(folder: string, configured: unknown): string {
  const path = join(folder, 'chat_template.jinja');
  if (existsSync(path))
    return new TextDecoder().decode(readFileSync(path)).replaceAll('\r\n', '\n');
  const source = Array.isArray(configured)
    ? configured.find((entry) => entry?.name === 'default')?.template
    : configured;
  if (typeof source === 'string') return source;
  throw new UnsupportedModelError(
    `${folder} has no chat template, in chat_template.jinja or tokenizer_config.json, so it cannot ` +
      'read messages. Choose an instruction-tuned model, or use a prompt and a completion.',
  );
}

export class ChatTemplate {
  /** The token that ends the assistant's turn, if the template writes one. */
  readonly endOfTurn: string | undefined;
  private readonly run: (variables: object) => string;

  /** `markers` are the tokens that the tokenizer never splits. */
  constructor(
    folder: string,
    configured: unknown,
    private readonly specialTokens: Record<string, string>,
    private readonly markers: readonly string[],
  ) {
    const source = sourceOf(folder, configured);
    try {
      this.run = compileTemplate(source);
      const { text, answers } = this.transcribe([
        { role: 'user', content: 'Hello' },
        { role: 'assistant', content: 'Hi' },
      ]);
      this.endOfTurn = text.slice(answers[0][0] + 'Hi'.length, answers[0][1]).trim() || undefined;
    } catch (cause) {
      throw new UnsupportedModelError(
        `The chat template of ${folder} fails on a greeting and its answer: ${(cause as Error).message}. ` +
          'Replace the template, or use a prompt and a completion.',
        { cause },
      );
    }
  }

  /** With `open`, the text ends where the assistant's next answer begins. */
  render(messages: readonly Message[], open: boolean): string {
    return this.run({
      ...this.specialTokens,
      messages,
      add_generation_prompt: open,
      tools: null,
      documents: null,
    });
  }

  /**
   * The answers are found by rendering again with a fence around each. The fence is not in the
   * conversation, so nothing that anyone said can be taken for it.
   */
  transcribe(messages: readonly Message[]): Transcript {
    const text = this.render(messages, false);
    const fence = NONCHARACTERS.find((character) => !text.includes(character));
    const fencings = [
      (content: string) => fence + content + fence,
      // For a template that trims.
      (content: string) => fence + content.trim() + fence,
      (content: string) => fence + content.trimStart() + fence,
    ];
    for (const fenced of fence ? fencings : []) {
      const marked = messages.map(({ role, content }) => ({
        role,
        content: role === 'assistant' ? fenced(content) : content,
      }));
      const parts = this.render(marked, false).split(fence!);
      if (parts.length === 1 || parts.length % 2 === 0 || parts.join('') !== text) continue;
      const answers: [number, number][] = [];
      for (let i = 1, end = 0; i < parts.length; i += 2) {
        const start = end + parts[i - 1].length;
        end = start + parts[i].length;
        answers.push([start, end + this.closingOf(parts[i + 1])]);
      }
      return { text, answers };
    }
    throw new Error("it does not write the assistant's text as it is given");
  }

  /** How much of what follows an answer ends its turn: any spaces, and then one marker. */
  private closingOf(rest: string): number {
    const trimmed = rest.trimStart();
    const found = this.markers.filter((marker) => trimmed.startsWith(marker));
    return rest.length - trimmed.length + Math.max(0, ...found.map(({ length }) => length));
  }
}
