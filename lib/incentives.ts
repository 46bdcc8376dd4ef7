// The entry point hushgrad/incentives. Nothing that it imports may load TensorFlow.js.
export { CalibrationError, ConfigurationError, HushgradError } from './base/errors';
export * from './tasks/incentives';
