/**
 * Kernels that a user registers. On our backends, one registered for that backend comes first, then
 * one registered for `cpu` since the import, and then ours.
 */
import * as tf from '@tensorflow/tfjs';
import { activeDeviceBackend } from './device-backend';
import type { DeviceBackend } from './device-backend';
import { PLAIN } from './plain';

type Call = Parameters<tf.KernelFunc>[0];
type Outputs = ReturnType<tf.KernelFunc>;
type Registry = Map<string, tf.KernelConfig>;

const { _tfGlobals } = tf.env().global as { _tfGlobals: Map<string, Registry> };
const registry = _tfGlobals.get('kernelRegistry') as Registry;

/** The plain backend's kernels at the import. Our lowerings stand for these, and for no others. */
export const plainKernels: ReadonlyMap<string, tf.KernelFunc> = new Map(
  tf.getKernelsForBackend(PLAIN).map(({ kernelName, kernelFunc }) => [kernelName, kernelFunc]),
);

/** A global symbol, since another copy of hushgrad may have registered the backends. */
export const OURS = Symbol.for('hushgrad.kernel');

/** As tf.getKernel, which builds and hashes its key each time. A small step would feel that. */
export function lookupOf(name: string, backend: string): () => tf.KernelConfig | undefined {
  const key = `${backend}_${name}`;
  return () => Map.prototype.get.call(registry, key);
}

/** The kernel that the user has added to the plain backend under this name, or put in place of its own. */
function userPlainKernel(name: string): tf.KernelConfig | undefined {
  const config = tf.getKernel(name, PLAIN);
  return config?.kernelFunc === plainKernels.get(name) ? undefined : config;
}

/** Whether a call on the active backend is known to run the user's code. */
export function isUserKernel(name: string): boolean {
  if (!activeDeviceBackend()) return tf.getBackend() === PLAIN && !!userPlainKernel(name);
  const config = tf.getKernel(name, tf.getBackend());
  return !config || !(OURS in config.kernelFunc) || !!userPlainKernel(name);
}

/** Whether the user's code stands in for any of TensorFlow.js's own kernels on the active backend. */
export function replacesKernels(): boolean {
  return [...plainKernels.keys()].some(isUserKernel);
}

/** Runs a kernel that was written for the plain backend on one of ours. */
export function runPlain(kernelFunc: tf.KernelFunc, call: Call): Outputs {
  // The ragged kernels take lists of tensors under one name.
  for (const input of Object.values(call.inputs).flat())
    if (input) (call.backend as DeviceBackend).lend(input);
  return kernelFunc(call);
}

/** Our backends that have been started, each with its name and the user's kernels that it has run. */
const started = new Map<tf.KernelBackend, { name: string; kernels: Set<tf.KernelConfig> }>();

/** Runs a user's `cpu` kernel, which the engine sets up only for the backend that it was registered for. */
export function runUserKernel(config: tf.KernelConfig, call: Call): Outputs {
  const kernels = started.get(call.backend as DeviceBackend)?.kernels;
  if (!kernels?.has(config)) config.setupFunc?.(call.backend);
  kernels?.add(config);
  return runPlain(config.kernelFunc, call);
}

/** The registry's own answer, or else the `cpu` kernel, if the key is for a backend of ours. */
function getOrBorrow(this: Registry, key: string): tf.KernelConfig | undefined {
  const own = Map.prototype.get.call(this, key);
  if (own) return own;
  for (const { name } of started.values()) {
    const config = key.startsWith(`${name}_`) && tf.getKernel(key.slice(name.length + 1), PLAIN);
    if (!config) continue;
    const kernelFunc: tf.KernelFunc = (call) => runUserKernel(config, call);
    return { kernelName: config.kernelName, backendName: name, kernelFunc };
  }
  return undefined;
}

/**
 * Lets a backend find the kernels that `cpu` gains from now on. The engine throws for a missing kernel
 * without asking the backend, and tells nobody of a new one, so only the registry's lookup can do
 * this. No entry changes, nor the answer for any other backend.
 */
export function startBorrowing(backend: tf.KernelBackend, name: string): void {
  started.set(backend, { name, kernels: new Set() });
  Object.defineProperty(registry, 'get', { value: getOrBorrow, configurable: true });
}

/** For a backend that is being disposed of. */
export function stopBorrowing(backend: tf.KernelBackend): void {
  for (const config of started.get(backend)?.kernels ?? []) config.disposeFunc?.(backend);
  started.delete(backend);
  if (started.size === 0) Reflect.deleteProperty(registry, 'get');
}
