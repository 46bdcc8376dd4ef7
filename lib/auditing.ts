/**
 * Attacks a trained model with canaries, to bound its ε from below.
 * @module
 */
export * from './mechanisms/auditing';
