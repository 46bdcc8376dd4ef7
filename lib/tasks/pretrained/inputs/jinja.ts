// A chat template is a program from a stranger, run on private text. Its result must follow from
// its variables alone, so the limits count steps and not seconds, and the date never moves.
import { createRequire } from 'node:module';

interface Value {
  readonly value: unknown;
}

/** What is used of the package, whose declarations hide `evaluate` from CommonJS. */
interface Jinja {
  Template: new (source: string) => { parsed: unknown };
  Environment: new () => { set(name: string, value: unknown): void };
  Interpreter: new (environment: unknown) => {
    run(program: unknown): Value;
    evaluate(node: unknown, environment: unknown): Value;
  };
}

const MOST_STEPS = 2_000_000;
const MOST_ITEMS = 100_000;
/** The day that Llama's templates take where they have no clock. */
const DATE: Partial<Record<string, string>> = {
  Y: '2024',
  y: '24',
  m: '07',
  b: 'Jul',
  B: 'July',
  d: '26',
  '-d': '26',
  a: 'Fri',
  A: 'Friday',
  H: '00',
  M: '00',
  S: '00',
  '%': '%',
};

function range(...bounds: number[]): number[] {
  const [start, stop, step = 1] = bounds.length === 1 ? [0, ...bounds] : bounds;
  const length = Math.max(0, Math.ceil((stop - start) / step));
  if (!(length <= MOST_ITEMS)) throw new Error(`it makes a range of over ${MOST_ITEMS} numbers`);
  return Array.from({ length }, (_, i) => start + i * step);
}

const GLOBALS = {
  true: true,
  True: true,
  false: false,
  False: false,
  none: null,
  None: null,
  range,
  strftime_now: (format: string) => format.replace(/%(-?.)/g, (code, part) => DATE[part] ?? code),
  raise_exception(message: string): never {
    throw new Error(message);
  },
};

/** Making a long string or list is one step of the template, and many of the machine. */
function stepsFor({ value }: Value): number {
  if (typeof value === 'string') return value.length / 256;
  return Array.isArray(value) ? value.length / 16 : 0;
}

export function compileTemplate(source: string): (variables: object) => string {
  const { Template, Environment, Interpreter }: Jinja =
    createRequire(__filename)('@huggingface/jinja');
  class Bounded extends Interpreter {
    private steps = 0;

    override evaluate(node: unknown, environment: unknown): Value {
      if (++this.steps > MOST_STEPS) throw new Error(`it takes over ${MOST_STEPS} steps`);
      const result = super.evaluate(node, environment);
      this.steps += stepsFor(result);
      return result;
    }
  }
  const { parsed } = new Template(source);
  return (variables) => {
    const environment = new Environment();
    for (const [name, value] of Object.entries({ ...GLOBALS, ...variables })) {
      environment.set(name, value);
    }
    return new Bounded(environment).run(parsed).value as string;
  };
}
