// The entry point hushgrad/cuda. Importing it makes `cuda` the backend, or throws why it cannot.
import './tfjs/backends/cuda/activate';

export { DeviceMemoryError } from './compiler/devices/cuda';
