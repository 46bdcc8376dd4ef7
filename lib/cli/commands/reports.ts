import { writeFileSync } from 'node:fs';
import type { Command } from 'commander';
import { roundedUp } from '../../tasks/report-page/figures';
import { readJson } from '../../base/json-file';
import { subcommand } from '../options';
import { Failure, type Printing, note, print } from '../output';
import type { Verification } from '../../privacy/report/verification';

async function verified(report: unknown, path: string): Promise<Verification> {
  const { verifyReport } = await import('../../privacy/report/verification.js');
  return verifyReport(report, path);
}

function refuseUnless({ verified, faults }: Verification, path: string): void {
  if (!verified) throw new Failure(`${path} does not hold: ${faults.join('; ')}.`);
}

export function addReports(program: Command): void {
  subcommand(
    program,
    'verify <report.json>',
    "recompute a report's ε, and check that the model beside it is its own",
    'verify model/report.json',
  ).action(async (path: string, flags: Printing) => {
    const json = readJson(path);
    const price = await verified(json, path);
    const { verifyFiles } = await import('../../privacy/report/files.js');
    const beside = verifyFiles(json as object, path);
    const faults = [...price.faults, ...beside.faults];
    const warnings = [...price.warnings, ...beside.warnings];
    const result = {
      ...price,
      verified: faults.length === 0,
      faults,
      warnings,
      files: beside.files,
    };
    const { claimed, recomputed, delta, files } = result;
    print(flags, result, [
      `${result.verified ? 'Verified' : 'Not verified'}: the process gives ε = ${roundedUp(recomputed)} ` +
        `at δ = ${delta.toExponential()}, and the report claims ${roundedUp(claimed)}.`,
      ...(files.length > 0 ? [`It was saved with these very files: ${files.join(', ')}.`] : []),
    ]);
    for (const warning of warnings) note(`Warning: ${warning}`);
    refuseUnless(result, path);
  });

  subcommand(
    program,
    'report <report.json>',
    "verify a training run's report, and write it as an HTML page",
    'report report.json --out report.html',
  )
    .requiredOption('--out <file>', 'the page to write')
    .action(async (path: string, flags: Printing & { out: string }) => {
      const json = readJson(path);
      refuseUnless(await verified(json, path), path);
      const { readReport } = await import('../../privacy/report/stored.js');
      const report = readReport(json, path);
      const { reportPage } = await import('../../tasks/report-page/index.js');
      writeFileSync(flags.out, await reportPage(report));
      print(flags, { page: flags.out }, [`Wrote ${flags.out}`]);
    });
}
