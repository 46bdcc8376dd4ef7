// Runs a command that trains, and says how it ended.
import { join } from 'node:path';
import type { JobFlags, JobListener, JobOutcome } from '../tasks/job';
import { roundedUp, spellScore } from '../tasks/report-page/figures';
import type { ValidationResult } from '../training';
import { interruptible } from './interrupt';
import { Failure, type Printing, note, print } from './output';
import { stepNotes } from './progress';

function spellValidation({ loss, accuracy }: ValidationResult): string {
  const hits = accuracy === undefined ? '' : `an accuracy of ${(100 * accuracy).toFixed(1)}% and `;
  return `${hits}a loss of ${loss.toPrecision(3)}`;
}

function show(flags: JobFlags & Printing, { report, audit, validation }: JobOutcome): void {
  const { epsilon, delta, unit, total, tabular } = report;
  const lines = [
    `ε = ${roundedUp(epsilon)} at δ = ${delta.toExponential()}, for adding or removing one ${unit === 'user' ? 'user' : 'row'}.`,
    report.countEpsilon === undefined
      ? undefined
      : `Of that, ${roundedUp(report.countEpsilon)} paid for a noisy count of the data, which --dataset-size would save.`,
    total &&
      `All ${total.runs} runs together: ε = ${roundedUp(total.epsilon)} at δ = ${total.delta}.`,
    tabular?.validation && `Validation: ${spellScore(tabular.validation)}.`,
    validation && `Validation: ${spellValidation(validation)}.`,
    audit && `Audit: the attack shows ε ≥ ${audit.epsilon.toFixed(3)}.`,
    `The model is in ${flags.out}, and its report is ${join(flags.out, 'report.html')}.`,
  ];
  print(
    flags,
    { ...report, audit, validation },
    lines.filter((line) => line !== undefined),
  );
  // Only a table's page shows the audit.
  if (audit && tabular) {
    note(
      "Warning: ε does not cover the audit's figures. Before you publish the folder, run: " +
        `hushgrad report ${join(flags.out, 'report.json')} --out ${join(flags.out, 'report.html')}`,
    );
  }
}

export function runJob(
  flags: JobFlags & Printing,
  job: (listener: JobListener) => Promise<JobOutcome>,
): Promise<void> {
  return interruptible(async (signal) => {
    const outcome = await job({ note, onStep: stepNotes(), signal });
    const { report, wrote } = outcome;
    if (report.stoppedBy === 'signal') {
      const advice = flags.audit ? '' : ' Run the same command with --resume to go on.';
      // Another rank may have had the signal.
      const exitCode = (signal.reason as Failure | undefined)?.exitCode;
      throw new Failure(
        `Stopped at step ${report.steps} of ${report.plannedSteps}.${advice}`,
        exitCode,
      );
    }
    if (wrote) show(flags, outcome);
  });
}
