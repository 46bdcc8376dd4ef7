import { checkChoice } from '../../base/errors';
import { lazyAddon } from '../../base/addon';

/** What a device computes on. Truth values are the floats 0 and 1. */
export type Words = Float32Array | Int32Array;

declare const loaded: unique symbol;
export type ProgramHandle = { readonly [loaded]: true };

export interface DeviceAddon {
  /** Decodes and checks a program; see commands.ts for the encoding. */
  load(code: Float64Array, constants: Uint32Array): ProgramHandle;
  run(program: ProgramHandle, chunks: number, ...buffers: Words[]): void;
  bytesToCacheLine(array: Words): number;
  /** The builds that this CPU can run, fastest first. */
  readonly instructionSets: readonly string[];
  readonly threads: number;
}

const baseline = lazyAddon<DeviceAddon>('cpu_baseline');
let chosen: DeviceAddon | undefined;

/** The fastest build of the kernels for this CPU, unless HUSHGRAD_CPU names another. */
export function device(): DeviceAddon {
  if (chosen) return chosen;
  const { instructionSets } = baseline();
  const name = checkChoice(
    'HUSHGRAD_CPU',
    process.env.HUSHGRAD_CPU ?? instructionSets[0],
    instructionSets,
  );
  return (chosen = lazyAddon<DeviceAddon>(`cpu_${name}`)());
}
