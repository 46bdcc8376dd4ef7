// Runs the built command, as a user does.
import { type ChildProcess, execFile } from 'node:child_process';
import { join } from 'node:path';

export const fixture = (name: string): string => join(__dirname, 'fixtures', name);

export interface Outcome {
  status: number | null;
  stdout: string;
  stderr: string;
}

/** `line` is split at its spaces. */
export function hushgrad(
  line: string,
  ...nodeFlags: string[]
): Promise<Outcome> & { child: ChildProcess } {
  const args = [...nodeFlags, join(__dirname, '../../dist/cli.js'), ...line.split(' ')];
  const env = { ...process.env, OMP_WAIT_POLICY: 'passive' };
  let child!: ChildProcess;
  const done = new Promise<Outcome>((resolve) => {
    child = execFile(process.execPath, args, { env }, (_, stdout, stderr) =>
      resolve({ status: child.exitCode, stdout, stderr }),
    );
  });
  return Object.assign(done, { child });
}

export async function json(line: string, ...nodeFlags: string[]) {
  const { status, stdout, stderr } = await hushgrad(`${line} --json`, ...nodeFlags);
  if (status !== 0) throw new Error(stderr);
  return JSON.parse(stdout);
}
