// What the reference shows: the sections of each page, and the members of each section.
import { ReferenceReflection, ReflectionKind, makeRecursiveVisitor } from 'typedoc';

/** @typedef {import('./model.mjs').Declaration} Declaration */
/** @typedef {import('./model.mjs').EntryPoint} EntryPoint */
/** @typedef {import('typedoc').SomeType} Type */
/** @typedef {{ declaration: Declaration, name: string, group: string, page: EntryPoint }} Section */

const UNEXPORTED = 'Types that are not exported';
export const GROUPS = ['Functions', 'Classes', 'Errors', 'Types', UNEXPORTED];

/** @param {Declaration} declaration */
const isError = ({ name }) => name.endsWith('Error');

/** @param {Declaration} declaration */
const isExported = ({ parent }) => parent?.name !== 'unexported';

/** @param {Type | undefined} type */
export const targetOf = (type) =>
  /** @type {Declaration | undefined} */ (type?.type === 'reference' ? type.reflection : undefined);

/**
 * The bases whose members are left to their own sections. The members of an unexported interface
 * are shown where they are inherited, since that is where a reader looks for an option.
 * @param {Declaration} declaration
 */
export const basesOf = ({ extendedTypes = [] }) =>
  extendedTypes
    .flatMap((type) => targetOf(type) ?? [])
    .filter((base) => isExported(base) || base.kindOf(ReflectionKind.Class));

/** @param {Declaration} declaration */
export function membersOf(declaration) {
  // Users store a state whole and hand it back, so its members are not part of the API.
  if (declaration.name.endsWith('State') && !isExported(declaration)) return [];
  const inherited = basesOf(declaration).flatMap((base) => base.children ?? []);
  const constructible = isExported(declaration) && !isError(declaration);
  return (declaration.children ?? []).filter((member) => {
    if (member.kindOf(ReflectionKind.Constructor)) return constructible;
    // No user can name a member whose key is one of our symbols, or needs to call Node's inspector.
    if (member.name.startsWith('[')) return member.name === '[iterator]';
    return !(member.inheritedFrom && inherited.some(({ name }) => name === member.name));
  });
}

/**
 * The types that a declaration spells out itself, apart from those of its members.
 * @param {Declaration} declaration
 * @returns {Type[]}
 */
export const typesOf = (declaration) =>
  [
    declaration.type,
    ...declaration
      .getAllSignatures()
      .flatMap(({ parameters = [], type }) => [...parameters.map((p) => p.type), type]),
  ].filter((type) => type !== undefined);

/**
 * Our named types in `types`, and the fields of the object types that are written in place there.
 * @param {Type[]} types
 */
export function partsOf(types) {
  /** @type {Set<Declaration>} */
  const named = new Set();
  /** @type {Declaration[]} */
  const fields = [];
  const visitor = makeRecursiveVisitor({
    reference(type) {
      const target = targetOf(type);
      if (target?.parent?.kindOf(ReflectionKind.SomeModule)) named.add(target);
    },
    reflection({ declaration }) {
      const { children = [] } = declaration;
      fields.push(...children);
      for (const type of [declaration, ...children].flatMap(typesOf)) type.visit(visitor);
    },
  });
  for (const type of types) type.visit(visitor);
  return { named: [...named], fields };
}

/** @param {Declaration} declaration */
export const mentionsOf = (declaration) =>
  partsOf([declaration, ...membersOf(declaration)].flatMap(typesOf)).named;

/**
 * What an entry point exports that an earlier one does too.
 * @param {EntryPoint} page
 */
export const sharedOf = ({ module }) =>
  (module.children ?? [])
    .filter((child) => child instanceof ReferenceReflection)
    .map((child) => /** @type {Declaration} */ (child.getTargetReflectionDeep()));

/** @param {Declaration} declaration */
function groupOf(declaration) {
  if (declaration.kindOf(ReflectionKind.FunctionOrMethod)) return 'Functions';
  if (!declaration.kindOf(ReflectionKind.Class)) return 'Types';
  return isError(declaration) ? 'Errors' : 'Classes';
}

/**
 * Gives each declaration one section: on the page of the first entry point that exports it or, if
 * none does, of the first that mentions it.
 * @param {EntryPoint[]} pages
 */
export function outline(pages) {
  /** @type {Map<Declaration, Section>} */
  const sections = new Map();
  /** @type {(page: EntryPoint, scope: Declaration, prefix: string) => void} */
  const addExports = (page, scope, prefix) => {
    for (const declaration of scope.children ?? []) {
      const name = prefix + declaration.name;
      if (declaration.kindOf(ReflectionKind.Namespace)) addExports(page, declaration, `${name}.`);
      else if (!(declaration instanceof ReferenceReflection)) {
        sections.set(declaration, { declaration, name, group: groupOf(declaration), page });
      }
    }
  };
  for (const page of pages) addExports(page, page.module, '');
  for (const { declaration: owner, page } of sections.values()) {
    for (const declaration of [...basesOf(owner), ...mentionsOf(owner)]) {
      if (sections.has(declaration)) continue;
      sections.set(declaration, { declaration, name: declaration.name, group: UNEXPORTED, page });
    }
  }
  return [...sections.values()].sort(
    (a, b) =>
      GROUPS.indexOf(a.group) - GROUPS.indexOf(b.group) || a.name.localeCompare(b.name, 'en'),
  );
}
