export default {
  roots: ['<rootDir>/test'],
  testMatch: ['**/*.test.ts'],
  // `npm run test:slow` lifts this.
  testPathIgnorePatterns: process.argv.some((arg) => arg.includes('test/slow'))
    ? []
    : ['/test/slow/'],
  transform: { '\\.ts$': ['@swc/jest', { jsc: { target: 'es2022' } }] },
  testTimeout: 60_000,
};
