export * from './checks';
export * from './errors';
