import { join } from 'node:path';
import type { AuditSummary, PageReport } from '../../tasks/report-page';
import { roundedUp, spellScore } from '../../tasks/report-page/figures';
import { type TableJob, trainTable } from '../../tasks/tables/train';
import type { StepEvent } from '../../training';
import { interruptible } from '../interrupt';
import { Failure, type Printing, note, print } from '../output';

export type TrainFlags = TableJob & Printing;

/** Without a terminal there is no bar, so a line marks each tenth of the run. */
function noteProgress({ step, steps }: StepEvent): void {
  const tenth = (done: number): number => Math.floor((10 * done) / steps);
  if (!process.stderr.isTTY && tenth(step) > tenth(step - 1)) note(`Step ${step} of ${steps}`);
}

function show(flags: TrainFlags, report: PageReport, audit?: AuditSummary): void {
  const { epsilon, delta, unit, total, tabular } = report;
  const lines = [
    `ε = ${roundedUp(epsilon)} at δ = ${delta.toExponential()}, for adding or removing one ${unit === 'user' ? 'user' : 'row'}.`,
    report.countEpsilon === undefined
      ? undefined
      : `Of that, ${roundedUp(report.countEpsilon)} paid for a noisy count of the data, which --dataset-size would save.`,
    total &&
      `All ${total.runs} runs together: ε = ${roundedUp(total.epsilon)} at δ = ${total.delta}.`,
    tabular?.validation && `Validation: ${spellScore(tabular.validation)}.`,
    audit && `Audit: the attack shows ε ≥ ${audit.epsilon.toFixed(3)}.`,
    `The model is in ${flags.out}, and its report is ${join(flags.out, 'report.html')}.`,
  ];
  print(
    flags,
    { ...report, audit },
    lines.filter((line) => line !== undefined),
  );
  if (audit) {
    note(
      "Warning: ε does not cover the audit's figures. Before you publish the folder, run: " +
        `hushgrad report ${join(flags.out, 'report.json')} --out ${join(flags.out, 'report.html')}`,
    );
  }
}

export function trainCommand(path: string, flags: TrainFlags): Promise<void> {
  return interruptible(async (signal) => {
    const listener = { note, onStep: noteProgress, signal };
    const { report, audit, wrote } = await trainTable(path, flags, listener);
    if (report.stoppedBy === 'signal') {
      const advice = flags.audit ? '' : ' Run the same command with --resume to go on.';
      // Another rank may have had the signal.
      const exitCode = (signal.reason as Failure | undefined)?.exitCode;
      throw new Failure(
        `Stopped at step ${report.steps} of ${report.plannedSteps}.${advice}`,
        exitCode,
      );
    }
    if (wrote) show(flags, report, audit);
  });
}
