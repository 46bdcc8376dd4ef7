// Fails when a line of api.txt is no longer true of the declarations in dist/. Each line is one name,
// member, union case or way of calling, so that an addition takes none away. --update rewrites it.
import { readFileSync, writeFileSync } from 'node:fs';
import { fileURLToPath } from 'node:url';
import ts from 'typescript';

process.chdir(fileURLToPath(new URL('../..', import.meta.url)));
const SNAPSHOT = 'scripts/package/api.txt';

const { exports } = JSON.parse(readFileSync('package.json', 'utf8'));
const entries = Object.entries(exports)
  .filter(([, target]) => target.require)
  .map(([path, target]) => [`hushgrad${path.slice(1)}`, target.require.replace(/js$/, 'd.ts')]);
const program = ts.createProgram(
  entries.map(([, file]) => file),
  { strict: true, module: ts.ModuleKind.Node16, target: ts.ScriptTarget.ES2022 },
);
const checker = program.getTypeChecker();

/** @type {Set<string>} */
const lines = new Set();
/** @type {Set<ts.Symbol>} */
const followed = new Set();

/** @param {ts.Symbol} symbol */
const resolved = (symbol) =>
  symbol.flags & ts.SymbolFlags.Alias ? checker.getAliasedSymbol(symbol) : symbol;

/** @param {ts.Symbol} symbol */
const isOurs = ({ declarations = [] }) =>
  declarations.some((node) => !node.getSourceFile().fileName.includes('node_modules/'));

/** @param {ts.Type} type */
const spell = (type) =>
  checker
    .typeToString(
      type,
      undefined,
      ts.TypeFormatFlags.NoTruncation | ts.TypeFormatFlags.UseAliasDefinedOutsideCurrentScope,
    )
    .replace(/import\(.*?\)\./g, '');

/** Lists the types that a declaration names, since a caller depends on them, exported or not.
 * @param {ts.Node} node */
function follow(node) {
  const name = ts.isTypeReferenceNode(node)
    ? node.typeName
    : ts.isImportTypeNode(node) && node.qualifier;
  const found = name && checker.getSymbolAtLocation(name);
  if (found) listType(resolved(found));
  ts.forEachChild(node, follow);
}

/** @param {string} path @param {ts.Type} type */
function listValue(path, type) {
  const signatures = [...type.getCallSignatures(), ...type.getConstructSignatures()];
  for (const signature of signatures) {
    const parameters = signature.getDeclaration()?.parameters ?? [];
    const types = signature.parameters.map((parameter) =>
      spell(checker.getTypeOfSymbol(parameter)),
    );
    const least = parameters.filter(
      (p) => !p.questionToken && !('dotDotDotToken' in p && p.dotDotDotToken),
    ).length;
    for (let count = least; count <= types.length; count++) {
      lines.add(
        `${path}(${types.slice(0, count).join(', ')}): ${spell(signature.getReturnType())}`,
      );
    }
  }
  if (signatures.length > 0) return;
  for (const part of type.isUnion() ? type.types : [type]) lines.add(`${path}: ${spell(part)}`);
}

/** @param {ts.Symbol} symbol */
function listType(symbol) {
  const named = ts.SymbolFlags.Class | ts.SymbolFlags.Interface | ts.SymbolFlags.TypeAlias;
  if (!(symbol.flags & named) || !isOurs(symbol) || followed.has(symbol)) return;
  followed.add(symbol);
  const type = checker.getDeclaredTypeOfSymbol(symbol);
  for (const part of type.isUnion() ? type.types : [type]) {
    const members = part.getProperties().filter(isOurs);
    if (members.length === 0) listValue(symbol.name, part);
    for (const member of members) {
      const flags = ts.getCombinedModifierFlags(
        /** @type {ts.Declaration} */ (member.declarations?.[0]),
      );
      if (
        flags & ts.ModifierFlags.NonPublicAccessibilityModifier ||
        /^(#|__[@#])/.test(member.name)
      )
        continue;
      listValue(`${symbol.name}.${member.name}`, checker.getTypeOfSymbol(member));
      member.declarations?.forEach(follow);
    }
  }
  if (symbol.flags & ts.SymbolFlags.TypeAlias) symbol.declarations?.forEach(follow);
}

/** @param {string} prefix @param {ts.Symbol} module */
function listModule(prefix, module) {
  for (const exported of checker.getExportsOfModule(module)) {
    const [path, symbol] = [prefix + exported.name, resolved(exported)];
    lines.add(path);
    listType(symbol);
    if (symbol.flags & ts.SymbolFlags.ValueModule) listModule(`${path}.`, symbol);
    else if (symbol.flags & (ts.SymbolFlags.Function | ts.SymbolFlags.Variable)) {
      listValue(path, checker.getTypeOfSymbol(symbol));
      symbol.declarations?.forEach(follow);
    } else if (symbol.flags & ts.SymbolFlags.Class) {
      const typeOnly = exported.declarations?.some(ts.isTypeOnlyImportOrExportDeclaration);
      if (!typeOnly) listValue(`${prefix}new ${exported.name}`, checker.getTypeOfSymbol(symbol));
    }
  }
}

for (const [name, file] of entries) {
  const source = program.getSourceFile(file);
  const module = source && checker.getSymbolAtLocation(source);
  if (!module) throw new Error(`${file} is missing. Run: npm run build:bundles -- --types`);
  listModule(`${name} `, module);
}

if (process.argv.includes('--update')) {
  writeFileSync(SNAPSHOT, `${[...lines].sort().join('\n')}\n`);
} else {
  const kept = readFileSync(SNAPSHOT, 'utf8').trimEnd().split('\n');
  const gone = kept.filter((line) => !lines.has(line));
  if (gone.length > 0) {
    console.error(`These have left the public API:\n${gone.join('\n')}`);
    process.exit(1);
  }
  console.log(
    `The public API keeps all ${kept.length} lines, and adds ${lines.size - kept.length}.`,
  );
}
