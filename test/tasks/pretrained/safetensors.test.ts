import { truncateSync } from 'node:fs';
import { join } from 'node:path';
import fc from 'fast-check';
import { Safetensors } from '../../../lib/tasks/pretrained/files/safetensors';
import { onBackend } from '../../mechanisms/clipping/reference';
import { folderWith, framed, safetensors } from './files';

const pathOf = (bytes) => join(folderWith({ file: bytes }), 'file');

function read(bytes, name = 'w') {
  const file = new Safetensors(pathOf(bytes));
  try {
    return file.read(name);
  } finally {
    file.close();
  }
}

const values = (tensor) => Array.from(tensor.dataSync());
const everyPattern = (dtype) => {
  const patterns = new Uint16Array(2 ** 16).map((_, i) => i);
  return values(read(safetensors({ w: { dtype, shape: [2 ** 16], values: patterns } })));
};
const SIX = { dtype: 'F32', shape: [2, 3], values: Float32Array.of(1, -2, 0.1, 1e-40, 3e38, -0) };

describe.each(['native', 'cpu'])('on %s', (backend) => {
  test.each([0, 1, 2, 3])('reads F32 at any alignment (%i), beside other types', (padding) => {
    const others = {
      flags: { dtype: 'BOOL', shape: [3], values: Uint8Array.of(1, 0, 1) },
      ids: { dtype: 'I64', shape: [1], values: BigInt64Array.of(7n) },
    };
    onBackend(backend, () => {
      const tensor = read(safetensors({ ...others, w: SIX }, padding));
      expect([tensor.shape, values(tensor)]).toEqual([SIX.shape, [...SIX.values]]);
    });
  });

  test('reads every BF16 as the upper half of a float32', () => {
    const word = Buffer.alloc(4);
    const widened = (bits) => (word.writeUInt16BE(bits), word.readFloatBE());
    const all = onBackend(backend, () => everyPattern('BF16'));
    expect(all.findIndex((value, bits) => !Object.is(value, widened(bits)))).toBe(-1);
  });

  test('reads every F16', () => {
    const all = onBackend(backend, () => everyPattern('F16'));
    // From zero, halves rise in steps of 2^-24, which double every 1,024 values after the first 2,048.
    const expected = [0];
    for (let bits = 0; bits < 0x7bff; bits++) {
      expected.push(expected[bits] + 2 ** (Math.max(0, (bits >> 10) - 1) - 24));
    }
    expect([expected[0x3c00], expected.at(-1)]).toEqual([1, 65504]);
    expected.push(Infinity, ...Array(1023).fill(NaN));
    const signed = [...expected, ...expected.map((value) => -value)];
    expect(all.findIndex((value, bits) => !Object.is(value, signed[bits]))).toBe(-1);
  });

  test('reads a scalar, an empty tensor and an odd length', () => {
    const file = safetensors({
      scalar: { dtype: 'F16', shape: [], values: Uint16Array.of(0xc000) },
      empty: { dtype: 'F16', shape: [0, 4], values: Uint16Array.of() },
      odd: { dtype: 'BF16', shape: [3], values: Uint16Array.of(0x3f80, 0x4000, 0x4040) },
    });
    onBackend(backend, () => {
      const all = ['scalar', 'empty', 'odd'].map((name) => read(file, name).arraySync());
      expect(all).toEqual([-2, [], [1, 2, 3]]);
    });
  });
});

const entry = (start, end, more = {}) => ({
  dtype: 'F32',
  shape: [1],
  data_offsets: [start, end],
  ...more,
});
const bytes = (count) => Buffer.alloc(count);

test.each([
  ['an empty file', bytes(0), /cut short/],
  ['a pointer', 'version https://example.org/spec/v1\noid sha256:00\n', /Git LFS pointer/],
  ['a zip', 'PK\x03\x04\x00\x00\x08\x08\x00\x00', /zip archive/],
  ['a page', '<!DOCTYPE html><html></html>', /web page/],
  ['a huge header', Buffer.alloc(16, 255), /claims 18446744073709551615 bytes/],
  ['a header that is not JSON', framed('{"w":'), /not JSON/],
  ['a header that is a list', framed('[1]'), /not a JSON object/],
  ['a null entry', framed({ w: null }), /entry of 'w'/],
  ['a negative size', framed({ w: entry(0, 4, { shape: [-1] }) }, bytes(4)), /shape of 'w'/],
  ['a fractional offset', framed({ w: entry(0.5, 4) }, bytes(4)), /data_offsets of 'w'/],
  ['reversed offsets', framed({ w: entry(4, 0) }, bytes(4)), /ends before it starts/],
  ['an overlap', framed({ v: entry(0, 4), w: entry(2, 6) }, bytes(6)), /'w' overlaps/],
  ['a gap', framed({ w: entry(4, 8) }, bytes(8)), /gap before 'w'/],
  ['bytes to spare', framed({ w: entry(0, 4) }, bytes(5)), /1 byte\(s\) follow/],
  ['a huge shape', framed({ w: entry(0, 4, { shape: [1e15, 1e15] }) }, bytes(4)), /has 4 bytes/],
  ['a missing tensor', framed({}), /no tensor 'w'/],
  ['an integer tensor', framed({ w: entry(0, 4, { dtype: 'I32' }) }, bytes(4)), /type 'I32'/],
  ['an unknown type', framed({ w: entry(0, 2, { dtype: 'valueOf' }) }, bytes(2)), /'valueOf'/],
])('refuses %s', (_, content, message) => expect(() => read(content)).toThrow(message));

test('refuses a folder', () => {
  expect(() => new Safetensors(folderWith({}))).toThrow(/must be a safetensors file/);
});

test('refuses a file that is cut anywhere, before or after it is opened', () => {
  const whole = safetensors({ w: SIX });
  for (let size = 0; size < whole.length; size++) {
    expect(() => new Safetensors(pathOf(whole.subarray(0, size)))).toThrow(/is cut short/);
  }
  const file = new Safetensors(pathOf(whole));
  truncateSync(file.path, whole.length - 1);
  expect(() => file.read('w')).toThrow(/cut short while/);
  file.close();
});

test('a changed byte of the header gives the same values, or an error of ours', () => {
  const whole = safetensors({ w: SIX });
  const at = fc.nat(whole.length - SIX.values.byteLength - 1);
  const property = fc.property(at, fc.nat(255), (index, byte) => {
    let outcome;
    try {
      outcome = values(read(Buffer.from(whole).fill(byte, index, index + 1)));
    } catch (error) {
      outcome = error.code;
    }
    expect([[...SIX.values], 'ERR_FORMAT', 'ERR_UNSUPPORTED_MODEL']).toContainEqual(outcome);
  });
  fc.assert(property, { seed: 1, numRuns: 300 });
});
