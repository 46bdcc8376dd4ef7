import { spawnSync } from 'node:child_process';
import * as tf from '@tensorflow/tfjs';
import '../../../../lib/tfjs/backends';
import { gaussianNoise } from '../../../../lib/mechanisms/noise';

test('the cuda backend is registered, and is not chosen unless asked for', () => {
  tf.backend();
  expect(tf.findBackendFactory('cuda')).toBeTruthy();
  expect(tf.getBackend()).toBe('native');
});

test('without a GPU, importing hushgrad/cuda says what is missing', () => {
  const { status, stderr } = spawnSync(process.execPath, ['--require', 'tsx/cjs', 'lib/cuda.ts'], {
    env: { ...process.env, CUDA_VISIBLE_DEVICES: '' },
    encoding: 'utf8',
  });
  expect(status).toBe(1);
  expect(stderr).toMatch(
    /InstallationError: The cuda backend (was not built. It needs nvcc|found no usable GPU)/,
  );
});

test('unsafeDeviceDraws is refused on any backend but tensorflow', () => {
  expect(() => gaussianNoise({ noiseMultiplier: 1, unsafeDeviceDraws: true })).toThrow(
    /is for the tensorflow backend/,
  );
});
