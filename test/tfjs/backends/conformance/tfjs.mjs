// Stands for @tensorflow/tfjs in the bundle, built from the same modules that the tests import.
import '@tensorflow/tfjs-backend-cpu/dist/index.js';
export * from '@tensorflow/tfjs-core/dist/index.js';
