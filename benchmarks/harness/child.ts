// Runs one of our contestants on one workload, and writes the outcome to descriptor 3.
import { readFileSync, writeSync } from 'node:fs';
import { createRequire } from 'node:module';
import type { Suite } from './suite';

async function main(
  file: string,
  suiteName: string,
  name: string,
  workload: string,
): Promise<void> {
  const { suites } = createRequire(__filename)(file) as { suites: Suite[] };
  const suite = suites.find((candidate) => candidate.name === suiteName);
  const contestant = suite?.contestants.find((candidate) => candidate.name === name);
  if (!contestant || !('run' in contestant)) throw new Error(`${suiteName} cannot run ${name}.`);
  const measurement = await contestant.run(JSON.parse(workload));
  // maxRSS would be at least the size of the process that started this one.
  const peakBytes =
    1024 * Number(/VmHWM:\s*(\d+)/.exec(readFileSync('/proc/self/status', 'utf8'))![1]);
  writeSync(3, JSON.stringify({ peakBytes, ...measurement }));
}

void main(...(process.argv.slice(2) as Parameters<typeof main>));
