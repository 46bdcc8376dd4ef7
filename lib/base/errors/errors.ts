/** The base of every error that hushgrad throws. `code` is stable across releases; messages are not. */
export abstract class HushgradError extends Error {
  /** Names the kind of fault, as in 'ERR_FORMAT'. Test this, and never the message. */
  abstract readonly code: string;
}

/** An argument or option is of the wrong type, out of range, unknown, or at odds with another. */
export class ConfigurationError extends HushgradError {
  override readonly name = 'ConfigurationError';
  readonly code = 'ERR_CONFIGURATION';
}

/** The accountant cannot give a bound for this query within its limits. */
export class AccountingError extends HushgradError {
  override readonly name = 'AccountingError';
  readonly code = 'ERR_ACCOUNTING';
}

/** No value in the search range was shown to meet the budget. */
export class CalibrationError extends HushgradError {
  override readonly name = 'CalibrationError';
  readonly code = 'ERR_CALIBRATION';
}

/** Going on would spend more privacy than was allowed or accounted for. */
export class BudgetExceededError extends HushgradError {
  override readonly name = 'BudgetExceededError';
  readonly code = 'ERR_BUDGET_EXCEEDED';
}

/** Stored data is malformed, damaged, or from a later release. */
export class FormatError extends HushgradError {
  override readonly name = 'FormatError';
  readonly code = 'ERR_FORMAT';
}

/** A model or loss cannot be computed one example at a time. */
export class UnsupportedModelError extends HushgradError {
  override readonly name = 'UnsupportedModelError';
  readonly code = 'ERR_UNSUPPORTED_MODEL';
}

/** An addon, or a system library that it needs, could not be loaded. */
export class InstallationError extends HushgradError {
  override readonly name = 'InstallationError';
  readonly code = 'ERR_INSTALLATION';
}
