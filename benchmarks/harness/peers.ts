// The Python environment that holds the peers.
import { execFileSync } from 'node:child_process';
import { existsSync } from 'node:fs';
import { join, resolve } from 'node:path';

const environment = resolve(process.env.PEERS_VENV ?? join(__dirname, '..', '.venv'));
export const peersFolder = join(__dirname, '..', 'peers');
export const python = join(environment, 'bin', 'python');

export function peersInstalled(): boolean {
  return existsSync(python);
}

/** Creates the environment with $PYTHON, or python3, and brings it to the pinned versions. */
export function installPeers(): void {
  const run = (file: string, ...args: string[]): unknown =>
    execFileSync(file, args, { stdio: ['ignore', process.stderr, process.stderr] });
  if (!peersInstalled()) run(process.env.PYTHON ?? 'python3', '-m', 'venv', environment);
  run(python, '-m', 'pip', 'install', '--quiet', '-r', join(peersFolder, 'requirements.txt'));
}

/** Where a package of that environment is. It is not imported. */
export function packageFolder(name: string): string {
  const program = `import importlib.util as u; print(u.find_spec('${name}').submodule_search_locations[0])`;
  return execFileSync(python, ['-c', program], { encoding: 'utf8' }).trim();
}

export function peerVersions(): Record<string, string> {
  return JSON.parse(execFileSync(python, [join(peersFolder, 'versions.py')], { encoding: 'utf8' }));
}
