import { HushgradError } from '../../../../base/errors';

/** A model could not be fetched from the hub, and the cache does not hold it whole. */
export class DownloadError extends HushgradError {
  override readonly name = 'DownloadError';
  readonly code = 'ERR_DOWNLOAD';
}

/** A failure that another try may not meet. Its message completes "because". */
export class Transient extends Error {}
