// Builds the addons, or only those named as arguments. It never installs system packages.
import { spawnSync } from 'node:child_process';

import { createRequire } from 'node:module';

import { fileURLToPath } from 'node:url';
import { nodedir } from './node-headers.mjs';

const root = fileURLToPath(new URL('..', import.meta.url));
const compiler = process.env.CXX ?? 'g++';
const requirements = [
  { header: 'span', name: 'a C++20 compiler', debian: 'g++' },
  { header: 'fftw3.h', name: 'FFTW 3', debian: 'libfftw3-dev' },
];

for (const { header, name, debian } of requirements) {
  const probe = spawnSync(`${compiler} ${process.env.CXXFLAGS ?? ''} -std=c++20 -E -x c++ -`, {
    input: `#include <${header}>\n`,
    shell: true,
    stdio: ['pipe', 'ignore', 'ignore'],
  });
  if (probe.status !== 0) {
    console.error(`hushgrad needs ${name}: install ${debian} (Debian, Ubuntu) or its equivalent.`);
    process.exit(1);
  }
}

// The cuda addon is optional: it is built where a small program can be linked with nvcc and cuBLAS.
const withCuda =
  process.env.HUSHGRAD_CUDA !== '0' &&
  spawnSync('make', ['-f', 'native/cuda/Makefile', 'probe'], { cwd: root, stdio: 'ignore' })
    .status === 0;

const nodeGyp = createRequire(import.meta.url).resolve('node-gyp/bin/node-gyp.js');

for (const args of [
  ['configure', ...nodedir, '--', `-Dwith_cuda=${Number(withCuda)}`],
  ['build', '--jobs=max', ...process.argv.slice(2)],
]) {
  const { status } = spawnSync(process.execPath, [nodeGyp, '--loglevel=error', ...args], {
    cwd: root,
    env: { ...process.env, MAKEFLAGS: '--silent' },
    stdio: 'inherit',
  });
  if (status !== 0) process.exit(status ?? 1);
}
