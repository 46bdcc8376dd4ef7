import { types } from 'node:util';

/** JSON for a tree of JSON values and Float32Arrays, which is what a state must be. */
export function toStored(state: unknown): unknown {
  return JSON.parse(
    JSON.stringify(state, (_, value) =>
      types.isFloat32Array(value) ? { float32: [...value] } : value,
    ),
  );
}

export function fromStored<T>(stored: unknown): T {
  return JSON.parse(JSON.stringify(stored), (_, value) =>
    value?.float32 ? Float32Array.from(value.float32) : value,
  );
}
