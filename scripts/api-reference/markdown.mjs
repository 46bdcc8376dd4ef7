// The pages. typedoc-plugin-markdown is not used: it cannot put methods in a table, gives namespaces
// pages of their own, and spends a heading on every parameter list and result.
import { ReflectionKind } from 'typedoc';
import { commentOf, ownTextOf, textOf } from './comments.mjs';
import {
  GROUPS,
  basesOf,
  membersOf,
  mentionsOf,
  partsOf,
  sharedOf,
  targetOf,
  typesOf,
} from './outline.mjs';

/** @typedef {import('./model.mjs').Declaration} Declaration */
/** @typedef {import('./model.mjs').EntryPoint} EntryPoint */
/** @typedef {import('./outline.mjs').Section} Section */
/** @typedef {(declaration: Declaration) => string} Link */

const TROUBLESHOOTING = '../../troubleshooting.md';
const NOTICE = '<!-- Written by `npm run docs:api` from the doc comments in lib/. Edit those. -->';

/** @param {string} text */
const code = (text) => `\`${text}\``;

/** @param {import('typedoc').SomeType | undefined} type */
const spell = (type) =>
  String(type)
    .replaceAll('tf.', '')
    .replaceAll('keyof DataTypeMap', 'DataType')
    .replaceAll('<Rank>', '')
    .replaceAll('<ArrayBufferLike>', '');

/** @param {(string | false)[]} parts */
const paragraphs = (parts) => parts.filter(Boolean).join('\n\n');

/** @type {(heads: string[], rows: string[][]) => string} */
const table = (heads, rows) =>
  [heads, heads.map(() => '---'), ...rows]
    .map((row) => row.map((cell) => cell.replaceAll('|', '\\|').replace(/\s+/g, ' ')))
    .map((row) => `| ${row.join(' | ')} |`)
    .join('\n');

/** @type {(name: string, signature: import('typedoc').SignatureReflection) => string} */
function call(name, { parameters = [] }) {
  const list = parameters.map(({ name, flags, defaultValue, type }) => {
    const optional = flags.isOptional || defaultValue !== undefined;
    const label = name === '__namedParameters' ? 'options' : name;
    return `${label}${optional ? '?' : ''}: ${spell(type)}`;
  });
  return `${name}(${list.join(', ')})`;
}

/** @type {(member: Declaration, link: Link, prefix?: string) => string[][]} */
function rowsOf(member, link, prefix = '') {
  /** @param {import('typedoc').SomeType | undefined} type */
  const cell = (type) => {
    const target = targetOf(type);
    return target?.name === spell(type) && !target.kindOf(ReflectionKind.TypeParameter)
      ? link(target)
      : code(spell(type));
  };
  const own = member.name === '[iterator]' ? '[Symbol.iterator]' : member.name;
  const name = `${member.flags.isStatic ? `${member.parent?.name}.` : prefix}${own}`;
  if (member.signatures) {
    return member.signatures.map((signature) => [
      code(call(own === 'constructor' ? `new ${member.parent?.name}` : name, signature)),
      cell(signature.type),
      textOf(signature) || textOf(member),
    ]);
  }
  const label = code(name + (member.flags.isOptional ? '?' : ''));
  return [[label, cell(member.type ?? member.getSignature?.type), commentOf(member)]];
}

/** @type {(declaration: Declaration, link: Link, prefix?: string) => string[][]} */
const inlineRowsOf = (declaration, link, prefix) =>
  partsOf(typesOf(declaration))
    .fields.filter(commentOf)
    .flatMap((field) => rowsOf(field, link, prefix));

/** @param {Declaration} error */
function errorCodeOf({ children = [] }) {
  const type = children.find(({ name }) => name === 'code')?.type;
  return type?.type === 'literal' ? String(type.value) : undefined;
}

/** @type {(section: Section, sections: Section[], link: Link) => string} */
function renderSection({ declaration, name }, sections, link) {
  const { signatures = [], type, typeParameters } = declaration;
  const errorCode = errorCodeOf(declaration);
  if (errorCode) {
    const help = `[${code(errorCode)}](${TROUBLESHOOTING}#${errorCode.toLowerCase()})`;
    return paragraphs([`### ${name}`, `${textOf(declaration)} Its \`code\` is ${help}.`]);
  }
  const members = membersOf(declaration);
  const rows = [
    ...inlineRowsOf(declaration, link),
    ...members.flatMap((m) => [...rowsOf(m, link), ...inlineRowsOf(m, link, `${m.name}.`)]),
  ];
  const generic = typeParameters ? `<${typeParameters.map((p) => p.name).join(', ')}>` : '';
  const callee = declaration.kindOf(ReflectionKind.Function) ? name : '';
  const bases = basesOf(declaration).map(link);
  const takers = sections
    .filter((other) => mentionsOf(other.declaration).includes(declaration))
    .map((other) => link(other.declaration));
  const body = paragraphs([
    !!type && code(`type ${name}${generic} = ${spell(type)}`),
    ownTextOf(declaration),
    name.endsWith('Options') && takers.length > 0 && `Options for ${takers.join(', ')}.`,
    ...signatures.flatMap((s) => [code(`${call(callee, s)}: ${spell(s.type)}`), textOf(s)]),
    bases.length > 0 && `It has all the members of ${bases.join(' and ')}.`,
    rows.length > 0 && table(['Member', 'Type or result', 'Description'], rows),
  ]);
  const unlinked = mentionsOf(declaration)
    .filter((other) => other !== declaration)
    .map(link)
    .filter((text) => !body.includes(text));
  return paragraphs([`### ${name}`, body, unlinked.length > 0 && `See ${unlinked.join(', ')}.`]);
}

/**
 * Links between sections. Headings that differ only in case, as `key` and `Key` do, get the numbered
 * anchors that GitHub gives them.
 * @param {Section[]} sections
 * @returns {(from?: EntryPoint) => Link}
 */
function linker(sections) {
  /** @type {Map<string, number>} */
  const counts = new Map();
  const anchors = sections.map(({ name, page }) => {
    const slug = name.toLowerCase().replaceAll('.', '');
    const earlier = counts.get(`${page.file}#${slug}`) ?? 0;
    counts.set(`${page.file}#${slug}`, earlier + 1);
    return earlier ? `${slug}-${earlier}` : slug;
  });
  return (from) => (declaration) => {
    const index = sections.findIndex((section) => section.declaration === declaration);
    const { name, page } = sections[index];
    return `[${code(name)}](${page === from ? '' : page.file}#${anchors[index]})`;
  };
}

/** @type {(page: EntryPoint, sections: Section[], link: Link) => string} */
function renderPage(page, sections, link) {
  const own = sections.filter((section) => section.page === page);
  const shared = sharedOf(page).map(link).sort();
  return paragraphs([
    `# ${code(page.specifier)}`,
    NOTICE,
    textOf(page.module),
    shared.length > 0 && `It also exports ${shared.join(', ')}.`,
    ...GROUPS.flatMap((group) => {
      const members = own.filter((section) => section.group === group);
      if (members.length === 0) return [];
      return [`## ${group}`, ...members.map((section) => renderSection(section, sections, link))];
    }),
  ]);
}

/** @type {(pages: EntryPoint[], sections: Section[], link: Link) => string} */
function renderIndex(pages, sections, link) {
  const values = sections.filter(({ group }) => group === 'Functions' || group === 'Classes');
  const errors = sections.filter(({ group }) => group === 'Errors');
  return paragraphs([
    '# API reference',
    NOTICE,
    'Every entry point works from `import` and `require`, and has TypeScript declarations that document each option. An unknown option is an error. A name that several entry points export is described once. Types such as `Tensor` and `Optimizer` are those of TensorFlow.js.',
    ...pages.flatMap((page) => [
      `## [${code(page.specifier)}](${page.file})`,
      textOf(page.module),
      values
        .filter((section) => section.page === page || sharedOf(page).includes(section.declaration))
        .map(({ declaration }) => link(declaration))
        .join(', '),
    ]),
    '## Errors',
    `All extend \`HushgradError\`. Their \`code\` is stable, and their messages are not. [Troubleshooting](${TROUBLESHOOTING}) gives the causes and remedies for each code.`,
    table(
      ['Class', 'Import from', '`code`', 'Cause'],
      errors.flatMap(({ declaration, page }) => {
        const errorCode = errorCodeOf(declaration);
        if (!errorCode) return [];
        return [[link(declaration), code(page.specifier), code(errorCode), textOf(declaration)]];
      }),
    ),
  ]);
}

/**
 * The text of each file, by its name.
 * @type {(pages: EntryPoint[], sections: Section[]) => Map<string, string>}
 */
export function render(pages, sections) {
  const linkFrom = linker(sections);
  const files = new Map([['README.md', `${renderIndex(pages, sections, linkFrom())}\n`]]);
  for (const page of pages) files.set(page.file, `${renderPage(page, sections, linkFrom(page))}\n`);
  return files;
}
