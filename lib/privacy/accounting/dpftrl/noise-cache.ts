// Calibration asks for the same draws at one σ after another. They are kept from the second σ on,
// and let go soon after the last. Draws are the same whether kept or not, so no result depends on it.
import { checkInteger, checkOptions } from '../../../base/errors';

const VARIABLE = 'HUSHGRAD_MC_CACHE_BYTES';
const DEFAULT_BYTES = 4 * 2 ** 30;
const IDLE_MS = 1000;

/** The draws of each batch, by the batch's first block. */
export type Draws = Map<number, Float64Array>;

let chosenBytes: number | undefined;
let latest: { key: string; sigma: number; draws?: Draws; warned?: boolean } | undefined;
let idle: NodeJS.Timeout | undefined;

/**
 * Caps the memory in which calibration keeps Monte Carlo draws; 0 turns the cache off. Without
 * `maxBytes`, the cap is HUSHGRAD_MC_CACHE_BYTES, or 4 GiB.
 */
export function setMonteCarloCache(options: { maxBytes?: number }): void {
  checkOptions('setMonteCarloCache', options, ['maxBytes']);
  if (options.maxBytes !== undefined) checkInteger('maxBytes', options.maxBytes, { min: 0 });
  chosenBytes = options.maxBytes;
  latest = undefined;
}

function capacity(): number {
  const text = process.env[VARIABLE];
  if (chosenBytes !== undefined || !text) return chosenBytes ?? DEFAULT_BYTES;
  return checkInteger(VARIABLE, /^\d+$/.test(text) ? Number(text) : text, { min: 0 });
}

/** Where an estimate that needs `bytes` of the draws named `key` should keep them, if anywhere. */
export function drawsFor(key: string, sigma: number, bytes: number): Draws | undefined {
  const cap = capacity();
  if (latest?.key !== key) latest = { key, sigma };
  if (cap === 0 || (!latest.draws && latest.sigma === sigma)) return undefined;
  if (bytes <= cap) return (latest.draws ??= new Map());
  if (!latest.warned) {
    process.emitWarning(
      `Reusing Monte Carlo draws across noise multipliers needs ${bytes} bytes, above the cap of ${cap}, so they will be drawn afresh. The result is the same. Set ${VARIABLE} to raise the cap, or to 0 to silence this.`,
      { code: 'HUSHGRAD_MC_CACHE' },
    );
  }
  latest.warned = true;
  return undefined;
}

/** Puts off forgetting the latest estimate and its draws. */
export function markInUse(): void {
  clearTimeout(idle);
  idle = setTimeout(() => (latest = undefined), IDLE_MS).unref();
}
