// TypeDoc's model of the entry points in package.json, with the unexported types that they mention.
import { readFileSync } from 'node:fs';
import { Application, Context, Converter, ReflectionKind, TSConfigReader } from 'typedoc';

/** @typedef {import('typedoc').DeclarationReflection} Declaration */
/** @typedef {{ specifier: string, file: string, module: Declaration }} EntryPoint */

/**
 * Converts each type of ours that is mentioned and not exported, into a module of its own. TypeDoc
 * alone leaves such a reference dangling.
 * @param {Application} app
 */
function includeUnexported(app) {
  /** @type {Set<import('typescript').Symbol>} */
  const mentioned = new Set();
  const create = Context.prototype.createSymbolReference;
  /** @type {typeof create} */
  Context.prototype.createSymbolReference = function (symbol, ...rest) {
    const reference = create.call(this, symbol, ...rest);
    if (reference.package === 'hushgrad' && !reference.refersToTypeParameter) mentioned.add(symbol);
    return reference;
  };
  app.converter.on(
    Converter.EVENT_RESOLVE_BEGIN,
    (context) => {
      context.setActiveProgram(context.programs[0]);
      const module = context.createDeclarationReflection(
        ReflectionKind.Module,
        undefined,
        undefined,
        'unexported',
      );
      context.finalizeDeclarationReflection(module);
      // Converting one type may mention more, which the loop then reaches too.
      for (const symbol of mentioned) {
        const isType = symbol.declarations?.some((node) => node.parent === node.getSourceFile());
        if (isType && !context.getReflectionFromSymbol(symbol)) {
          app.converter.convertSymbol(context.withScope(module), symbol);
        }
      }
      context.setActiveProgram(undefined);
    },
    // Before TypeDoc's own listeners, which link the references and attach the comments.
    Infinity,
  );
}

/** @returns {Promise<EntryPoint[]>} */
export async function readEntryPoints() {
  const { exports } = JSON.parse(readFileSync('package.json', 'utf8'));
  const paths = Object.keys(exports).filter((path) => exports[path].require);
  const names = paths.map((path) => path.slice(2) || 'index');
  const app = await Application.bootstrap(
    {
      entryPoints: names.map((name) => `lib/${name}.ts`),
      tsconfig: 'tsconfig.types.json',
      skipErrorChecking: true,
      disableGit: true,
      disableSources: true,
      excludeExternals: true,
      excludePrivate: true,
      excludeProtected: true,
      excludeInternal: true,
      readme: 'none',
      sort: ['source-order'],
      logLevel: 'Warn',
    },
    [new TSConfigReader()],
  );
  includeUnexported(app);
  const project = await app.convert();
  if (!project || app.logger.hasErrors()) throw new Error('TypeDoc could not read lib/.');
  // TypeDoc spells a function type without the dots of its rest parameter.
  for (const parameter of project.getReflectionsByKind(ReflectionKind.Parameter)) {
    if (parameter.flags.isRest) parameter.name = `...${parameter.name}`;
  }
  return paths.map((path, i) => ({
    specifier: `hushgrad${path.slice(1)}`,
    file: `${path.slice(2) || 'hushgrad'}.md`,
    module: /** @type {Declaration} */ (project.getChildByName([names[i]])),
  }));
}
