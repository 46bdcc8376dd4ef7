// The entry point hushgrad/auditing.
export * from './mechanisms/auditing';
