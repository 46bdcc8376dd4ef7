// What the training examples print.
import type { Run } from 'hushgrad';

export function summary({ report, validation }: Run): string {
  const { mechanism, sampling, steps, noiseMultiplier, epsilon, delta } = report;
  return [
    `${mechanism}, ${sampling.kind} sampling, ${steps} steps, noise multiplier ${noiseMultiplier.toFixed(3)}`,
    `Test accuracy: ${(100 * (validation.at(-1)?.accuracy ?? NaN)).toFixed(2)}%`,
    `Privacy: (ε = ${(Math.ceil(epsilon * 1000) / 1000).toFixed(3)}, δ = ${delta}) for adding or removing one ${report.unit}`,
  ].join('\n');
}

/** Runs an example, and reports a failure in one line. */
export function main(example: () => Promise<void>): void {
  example().catch((error: Error) => {
    console.error(error.message);
    process.exitCode = 1;
  });
}
