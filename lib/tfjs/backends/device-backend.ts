/** What the compiler, the kernels and traced steps need of a backend that runs programs. */
import * as tf from '@tensorflow/tfjs';
import type { ProgramHandle, Words } from '../../compiler/devices/cpu';
import type { Program } from '../../compiler/program/compile';
import { activeTensorflowBackend } from './tensorflow/backend';

export interface Device {
  load(code: Float64Array, constants: Uint32Array): ProgramHandle;
  /** How many chunks run side by side. */
  readonly threads: number;
  /** The memory that a chunk may fill, on a device whose chunks need not fit in a cache. */
  readonly chunkBytes?: number;
}

export interface DeviceBackend extends tf.KernelBackend {
  /** A program runs only on the device that loaded it. */
  readonly programDevice: Device;
  run(
    program: Program,
    inputs: readonly tf.TensorInfo[],
    count?: number,
    chunkSize?: number,
  ): tf.TensorInfo[];
  /** A tensor's elements, on the host. */
  words(tensor: tf.TensorInfo): Words;
  /** Readies a tensor for a plain kernel. */
  lend(tensor: tf.TensorInfo): void;
}

/** The active backend, if it runs programs. */
export function activeDeviceBackend(): DeviceBackend | undefined {
  const backend = tf.backend();
  return 'programDevice' in backend ? (backend as DeviceBackend) : undefined;
}

/** What the active backend really computes on: 'CPU', 'GPU', or the GPU's name where it is known. */
export function deviceInUse(): string {
  const { deviceName } = tf.backend() as { deviceName?: string };
  return deviceName ?? (activeTensorflowBackend()?.isUsingGpuDevice ? 'GPU' : 'CPU');
}
