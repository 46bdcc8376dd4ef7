import { newBar } from '../../../../training/progress-bar';
import type { OnProgress } from './download';

const MEGABYTE = 1e6;

/** Shows a bar on stderr for each large file that `work` downloads. */
export async function withDownloadBar<T>(work: (onProgress: OnProgress) => Promise<T>): Promise<T> {
  const bar = newBar({
    format: '{bar} {value}/{total} MB | {eta_formatted} left | {file}',
    etaBuffer: 500,
    formatValue: (value, _, kind) =>
      `${/value|total/.test(kind) ? Math.round(value / MEGABYTE) : value}`,
  });
  try {
    return await work(({ file, bytes, totalBytes = 0 }) => {
      if (totalBytes < 4 * MEGABYTE) return;
      if (bar.isActive) bar.update(bytes);
      else bar.start(totalBytes, bytes, { file });
      if (bytes === totalBytes) bar.stop();
    });
  } finally {
    bar.stop();
  }
}
