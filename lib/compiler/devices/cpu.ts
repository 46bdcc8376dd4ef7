import { checkChoice } from '../../base/errors';
import { lazyAddon } from '../../base/addon';
import type { Device, ProgramHandle, Words } from './device';

export interface DeviceAddon extends Device {
  run(program: ProgramHandle, chunks: number, ...buffers: Words[]): void;
  bytesToCacheLine(array: Words): number;
  /** The builds that this CPU can run, fastest first. */
  readonly instructionSets: readonly string[];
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
  return (chosen = { ...lazyAddon<DeviceAddon>(`cpu_${name}`)(), fused: [], draws: false });
}
