// The text of doc comments, and the rule for which declarations need one.
import { membersOf, targetOf } from './outline.mjs';

/** @typedef {import('./model.mjs').Declaration} Declaration */

/** @param {import('typedoc').Reflection} reflection */
export const textOf = ({ comment }) =>
  (comment?.summary ?? [])
    .map(({ text }) => text)
    .join('')
    .replace(/(?<!\n)\n(?!\n|- )/g, ' ')
    .trim();

/**
 * TypeDoc lends a base's comment to an interface that has none, of which it is seldom true.
 * @param {Declaration} declaration
 */
export function ownTextOf(declaration) {
  const text = textOf(declaration);
  const bases = (declaration.extendedTypes ?? []).flatMap((type) => targetOf(type) ?? []);
  return bases.some((base) => textOf(base) === text) ? '' : text;
}

/**
 * TypeDoc keeps a function's comment on its signature, and an accessor's on its getter.
 * @param {Declaration} declaration
 */
export const commentOf = (declaration) =>
  [...new Set([ownTextOf(declaration), ...declaration.getAllSignatures().map(textOf)])]
    .join(' ')
    .trim();

/**
 * Every name and member needs a comment, except where one could only repeat the declaration:
 * - a type named `…Options`, which the page introduces by what takes it;
 * - a member with one possible value, such as `version: 1` or an error's `code`;
 * - a field of an object type written in place, which the comment of its holder covers.
 * @param {import('./outline.mjs').Section[]} sections
 */
export function uncommented(sections) {
  return sections.flatMap(({ declaration, name, page }) => {
    return [
      ...(commentOf(declaration) || name.endsWith('Options') ? [] : [name]),
      ...membersOf(declaration)
        .filter((member) => !commentOf(member) && member.type?.type !== 'literal')
        .map((member) => `${name}.${member.name}`),
    ].map((what) => `${page.specifier}: ${what}`);
  });
}
