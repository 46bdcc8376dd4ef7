/**
 * Chooses a noise scale in a game where more noise persuades more people to report. It loads no
 * TensorFlow.js.
 * @module
 */
export { CalibrationError, ConfigurationError, HushgradError } from './base/errors';
export * from './tasks/incentives';
