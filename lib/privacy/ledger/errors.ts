import { HushgradError } from '../../base/errors';

/** The ledger's file cannot be opened, locked or written. */
export class StorageError extends HushgradError {
  override readonly name = 'StorageError';
  readonly code = 'ERR_STORAGE';
}
