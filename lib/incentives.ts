/**
 * Chooses a noise scale in a game where more noise persuades more people to report. It loads no
 * TensorFlow.js.
 * @module
 */
// Every solver needs it, so it loads with this entry point, and not within the first call.
import '@stdlib/math-base-special-erfc';

export { CalibrationError, ConfigurationError, HushgradError } from './base/errors';
export * from './tasks/incentives';
