/**
 * Describes what was released as a process, and finds its ε, or the noise that meets a budget. The
 * `dpsgd` functions give the price of one step, except `dpsgd.kOutOfT`. That and the `dpftrl`
 * functions give the price of a whole run. It loads no TensorFlow.js.
 * @module
 */
export {
  AccountingError,
  BudgetExceededError,
  CalibrationError,
  ConfigurationError,
  FormatError,
  HushgradError,
  InstallationError,
  UnsupportedModelError,
} from './base/errors';
export {
  bandMfStrategy,
  bisrStrategy,
  bltStrategy,
  bsrStrategy,
  identityStrategy,
  lambdaCgdStrategy,
  type Participation,
  type Strategy,
} from './privacy/strategies';
export * from './privacy/accounting';
