// scripts/gpu/check-tensorflow.sh installs the package, and runs jest with this.
import base from '../../jest.config.mjs';

export default {
  ...base,
  rootDir: '../..',
  testMatch: ['**/test/{clipping,noise,training}/*.test.ts', '**/test/tensorflow/*.check.ts'],
  setupFilesAfterEnv: ['<rootDir>/test/tensorflow/load.cjs'],
};
