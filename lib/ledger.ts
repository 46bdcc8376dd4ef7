/**
 * Keeps a privacy budget for each dataset in a SQLite file, charges releases to it, and answers
 * private queries. It loads no TensorFlow.js.
 * @module
 */
export {
  BudgetExceededError,
  ConfigurationError,
  FormatError,
  HushgradError,
  InstallationError,
} from './base/errors';
export * from './privacy/ledger';
