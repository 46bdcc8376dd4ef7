// The entry point hushgrad/accounting. Nothing that it imports may load TensorFlow.js.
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
