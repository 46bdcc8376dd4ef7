import { test } from 'node:test';
import { OPERATIONS, checkOperation, onActiveDevice } from '../../../../compiler/fused/harness';

for (const [name, build] of Object.entries(OPERATIONS))
  test(`${name} equals its decomposition`, () => checkOperation(build, [onActiveDevice], 4));
