/** The kernels of our backends. Each call is lowered and compiled once for its shapes and attributes. */
import * as tf from '@tensorflow/tfjs';
import { LRUCache } from 'lru-cache';
import { indicesInRange } from '../../compiler/graph/indexing';
import { hasLowering, lower, makesPatches } from '../lowering';
import { FUSED_KERNEL } from '../lowering/fused';
import { input, isNumeric } from '../../compiler/graph/node';
import type { Node, Spec } from '../../compiler/graph/node';
import { inOrder } from '../../compiler/graph/traversal';
import { imageChunkLimit } from '../../compiler/program/chunk-size';
import { compile } from '../../compiler/program/compile';
import type { Program } from '../../compiler/program/compile';
import type { Device } from '../../compiler/devices/device';
import type { DeviceBackend } from './device-backend';
import { useTileGradient } from './tile-gradient';
import { PLAIN } from './plain';
import { OURS, lookupOf, plainKernels, runPlain, runUserKernel } from './user-kernels';

/** Kernels that only relabel a tensor, which the plain backend does without reading it. */
const RELABELLING = new Set(['Identity', 'Reshape', 'ExpandDims']);
/** The inputs of convolutions and pools that hold one entry an image. */
const IMAGES = new Set(['x', 'dy', 'input', 'output']);

/** Returns undefined to leave the call to the plain kernel. */
type Runner = (
  backend: DeviceBackend,
  inputs: tf.NamedTensorInfoMap,
) => tf.TensorInfo | tf.TensorInfo[] | undefined;

const decline: Runner = () => undefined;

function nodesFor(specs: [string, Spec][]): Record<string, Node> {
  return Object.fromEntries(specs.map(([name, spec]) => [name, input(spec)]));
}

function wholeRunner(
  device: Device,
  kernel: string,
  specs: [string, Spec][],
  attrs: tf.NamedAttrMap | undefined,
): Runner {
  const nodes = nodesFor(specs);
  const lowered = lower(kernel, nodes, attrs);
  if (!lowered || ![lowered].flat().every(isNumeric)) return decline;
  const names = Object.keys(nodes);

  if (!Array.isArray(lowered)) {
    const source = lowered.op === 'reshape' ? lowered.inputs[0] : lowered;
    const same = names.find((name) => nodes[name] === source);
    if (same !== undefined) {
      return (backend, inputs) => {
        const { dataId, dtype } = inputs[same] as tf.TensorInfo;
        backend.incRef(dataId);
        return { dataId, dtype, shape: [...lowered.shape] };
      };
    }
  }

  const outputs = [lowered].flat();
  const inRange = indicesInRange(inOrder(outputs));
  const stacked = inRange ? [...outputs, inRange] : outputs;
  const program = compile(
    { shared: Object.values(nodes), sliced: [], stacked, summed: [] },
    device,
  );
  return (backend, inputs) => {
    const results = backend.run(
      program,
      names.map((name) => inputs[name] as tf.TensorInfo),
    );
    if (inRange) {
      const valid = backend.words(results[outputs.length])[0] === 1;
      for (const { dataId } of results.splice(valid ? outputs.length : 0))
        backend.disposeData(dataId);
      if (!valid) return undefined;
    }
    return Array.isArray(lowered) ? results : results[0];
  };
}

/** Runs a convolution or pool on a few images at a time, so that its patches never fill memory. */
function chunkedRunner(
  device: Device,
  kernel: string,
  specs: [string, Spec][],
  attrs: tf.NamedAttrMap | undefined,
): Runner {
  const images = specs.filter(([name]) => IMAGES.has(name));
  const others = specs.filter(([name]) => !IMAGES.has(name));
  const [count] = images[0][1].shape;
  const perImageBias = others.some(([name, { shape }]) => name !== 'filter' && shape.length > 3);
  if (count < 2 || perImageBias || images.some(([, { shape }]) => shape[0] !== count)) {
    return wholeRunner(device, kernel, specs, attrs);
  }

  const compileFor = (size: number): Program | undefined => {
    const shared = nodesFor(others);
    const sliced = nodesFor(
      images.map(([name, { shape, dtype }]) => [name, { shape: shape.with(0, size), dtype }]),
    );
    const result = lower(kernel, { ...shared, ...sliced }, attrs) as Node | undefined;
    if (!result) return undefined;
    const outputs = kernel.includes('BackpropFilter')
      ? { stacked: [], summed: [result] }
      : { stacked: [result], summed: [] };
    return compile(
      { shared: Object.values(shared), sliced: Object.values(sliced), ...outputs },
      device,
    );
  };
  const single = compileFor(1);
  if (!single) return decline;
  const chunkSize = Math.min(count, imageChunkLimit(device, single));
  const program = compileFor(chunkSize) as Program;
  const names = [...others, ...images].map(([name]) => name);
  return (backend, inputs) =>
    backend.run(
      program,
      names.map((name) => inputs[name] as tf.TensorInfo),
      count,
      chunkSize,
    )[0];
}

function runnerFor(
  runners: LRUCache<string, Runner>,
  backend: DeviceBackend,
  kernel: string,
  inputs: tf.NamedTensorInfoMap,
  attrs: tf.NamedAttrMap | undefined,
): Runner {
  let key = kernel;
  for (const name in inputs) {
    const tensor = inputs[name];
    if (!tensor) continue;
    key += `|${name}:${tensor.dtype}`;
    // This runs on every call, and join is slower.
    for (const length of tensor.shape) key += `,${length}`;
  }
  for (const name in attrs)
    key += Array.isArray(attrs[name])
      ? `|${name}[${attrs[name].join()}]`
      : `|${name}=${attrs[name]}`;
  let runner = runners.get(key);
  if (!runner) {
    const specs = Object.entries(inputs).filter((entry): entry is [string, tf.TensorInfo] =>
      Boolean(entry[1]),
    );
    runner = (makesPatches(kernel) ? chunkedRunner : wholeRunner)(
      backend.programDevice,
      kernel,
      specs,
      attrs,
    );
    runners.set(key, runner);
  }
  return runner;
}

/** Gives a backend every kernel that the plain one has, and falls back on that one. */
export function registerKernels(backendName: string): void {
  const runners = new LRUCache<string, Runner>({ max: 4096 });
  const fused: tf.KernelFunc = ({ backend, inputs, attrs }) => {
    const own = backend as DeviceBackend;
    return runnerFor(runners, own, FUSED_KERNEL, inputs, attrs)(own, inputs) as tf.TensorInfo;
  };
  const kernelFunc = Object.assign(fused, { [OURS]: true });
  tf.registerKernel({ kernelName: FUSED_KERNEL, backendName, kernelFunc });
  for (const [kernelName, plain] of plainKernels) {
    if (tf.getKernel(kernelName, backendName)) continue; // the user's
    const lowers = hasLowering(kernelName);
    const [tiles, relabels] = [kernelName === tf.Tile, RELABELLING.has(kernelName)];
    const registered = lookupOf(kernelName, PLAIN);
    const kernelFunc: tf.KernelFunc = (call) => {
      if (tiles) useTileGradient();
      const config = registered();
      if (config && config.kernelFunc !== plain) return runUserKernel(config, call);
      if (relabels) return plain(call);
      const backend = call.backend as DeviceBackend;
      const result = lowers
        ? runnerFor(runners, backend, kernelName, call.inputs, call.attrs)(backend, call.inputs)
        : undefined;
      return result ?? runPlain(plain, call);
    };
    tf.registerKernel({
      kernelName,
      backendName,
      kernelFunc: Object.assign(kernelFunc, { [OURS]: true }),
    });
  }
}
