/**
 * Importing it makes `cuda` the TensorFlow.js backend, or throws an error that says why it cannot.
 * @module
 */
import './tfjs/backends/cuda/activate';

export { DeviceMemoryError } from './compiler/devices/cuda';
