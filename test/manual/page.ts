// Reads a Markdown page into what can be checked: its code blocks, its links and its anchors.
// docs/README.md states the conventions for writers.
import MarkdownIt from 'markdown-it';

export interface Block {
  language: string;
  /** Of the opening fence, from 1. */
  line: number;
  code: string;
  /** From a `<!-- preamble ... -->` comment just before the block. */
  preamble: string;
  /** A `<!-- not run: reason -->` comment stands just before the block. */
  notRun: boolean;
  /** The `text` block just after it. */
  output?: string;
}

export interface Page {
  blocks: Block[];
  links: string[];
  anchors: Set<string>;
}

const LANGUAGES = { javascript: 'js', mjs: 'js', typescript: 'ts', bash: 'sh', shell: 'sh' };
const markdown = new MarkdownIt({ html: true });
const languageOf = (fence) => {
  const [name] = fence.info.split(' ');
  return LANGUAGES[name] ?? name;
};

/** GitHub's rule, which numbers a heading that repeats. */
function anchorOf(heading, taken: Set<string>): string {
  const slug = heading.children
    .filter(({ type }) => type === 'text' || type === 'code_inline')
    .map(({ content }) => content)
    .join('')
    .toLowerCase()
    .replace(/[^\p{L}\p{M}\p{Nd}_ -]/gu, '')
    .replaceAll(' ', '-');
  let anchor = slug;
  for (let repeat = 1; taken.has(anchor); repeat++) anchor = `${slug}-${repeat}`;
  return anchor;
}

export function parsePage(text: string): Page {
  const page: Page = { blocks: [], links: [], anchors: new Set() };
  const tokens = markdown.parse(text, {});
  tokens.forEach((token, i) => {
    const [before, after] = [tokens[i - 1], tokens[i + 1]];
    if (token.type === 'heading_open') page.anchors.add(anchorOf(after, page.anchors));
    if (token.type === 'fence') {
      const comment = before?.type === 'html_block' ? before.content : '';
      page.blocks.push({
        language: languageOf(token),
        line: token.map[0] + 1,
        code: token.content,
        preamble: /^<!-- preamble\n(.*)-->/s.exec(comment)?.[1] ?? '',
        notRun: /^<!-- not run: \w/.test(comment),
        output: after?.type === 'fence' && after.info === 'text' ? after.content : undefined,
      });
    }
    for (const part of [token, ...(token.children ?? [])]) {
      const link = part.attrGet('href') ?? part.attrGet('src');
      if (link !== null) page.links.push(link);
      if (!part.type.startsWith('html')) continue;
      for (const [, id] of part.content.matchAll(/<a (?:id|name)="(.*?)"/g)) page.anchors.add(id);
    }
  });
  return page;
}
