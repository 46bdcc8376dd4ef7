import { execFileSync } from 'node:child_process';

/**
 * What Node prints for `args`, in a process whose peak memory is its own. On Linux a child starts
 * with its parent's resident size as its `maxRSS`, so a small shell stands between it and jest.
 */
export function inFreshProcess(...args: string[]): string {
  const node = [process.execPath, '--require', 'tsx/cjs', ...args];
  // With no command after it, the shell would replace itself with Node and not fork.
  return execFileSync('sh', ['-c', '"$@"; exit', 'sh', ...node], { encoding: 'utf8' });
}
