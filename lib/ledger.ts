// The entry point hushgrad/ledger. Nothing that it imports may load TensorFlow.js.
export {
  BudgetExceededError,
  ConfigurationError,
  FormatError,
  HushgradError,
  InstallationError,
} from './base/errors';
export * from './privacy/ledger';
