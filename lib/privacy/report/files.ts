// Whether a stored report lies beside the model that it was saved with.
import { existsSync } from 'node:fs';
import { basename, dirname, join } from 'node:path';
import { FormatError } from '../../base/errors';
import { REPORT_FILE, checkDigests, openSealed } from '../../base/folders/seal';

export interface FileVerification {
  /** Those that were found to be the report's own. */
  readonly files: string[];
  readonly faults: string[];
  readonly warnings: string[];
}

export function verifyFiles({ files }: { files?: object }, path: string): FileVerification {
  const [folder, names] = [dirname(path), Object.keys(files ?? {})];
  const [index = 'model.json'] = names;
  const unchecked = (...warnings: string[]): FileVerification => ({
    files: [],
    faults: [],
    warnings,
  });
  if (!existsSync(join(folder, index))) {
    return files
      ? unchecked(`${index} is not beside the report, so no model was checked.`)
      : unchecked();
  }
  try {
    const opened = basename(path) === REPORT_FILE ? openSealed(folder, index) : undefined;
    if (!files) return unchecked(`The report has no hashes, so nothing ties it to ${index}.`);
    if (!opened?.report) checkDigests(folder, files, path);
    const seen = (opened?.index.hushgrad?.reportOrigin ?? 'run') === 'run';
    const taken =
      'The program that saved this model had not trained it, and took the report on trust.';
    return { files: names, faults: [], warnings: seen ? [] : [taken] };
  } catch (error) {
    if (!(error instanceof FormatError)) throw error;
    return { files: [], faults: [error.message.replace(/\.$/, '')], warnings: [] };
  }
}
