export default {
  roots: ['<rootDir>/test'],
  testMatch: ['**/*.test.ts'],
  // A slow test runs only when an argument names it as such, as `npm run test:slow` does.
  testPathIgnorePatterns: process.argv.some((arg) => arg.includes('.slow')) ? [] : ['\\.slow\\.'],
  transform: { '\\.ts$': ['@swc/jest', { jsc: { target: 'es2022' } }] },
  // Globals are slow to reach from jest's sandbox, and plain kernels reach for this one in every loop.
  sandboxInjectedGlobals: ['Math'],
  testTimeout: 60_000,
  maxConcurrency: 2,
};
