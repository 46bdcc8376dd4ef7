// The built package, in processes of its own.
import { execFileSync, spawn } from 'node:child_process';
import { once } from 'node:events';
import { mkdtempSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { setTimeout } from 'node:timers/promises';
import { buildSync } from 'esbuild';
import { openSealed } from '../../../lib/base/folders/seal';

const cwd = join(__dirname, '../../..');

test.each([
  "layers = await import('hushgrad/layers'), main = require('hushgrad')",
  "main = await import('hushgrad'), layers = require('hushgrad/layers')",
])('the entry points share their classes, and the fused kernels run: %s', (imports) => {
  const program = `(async () => {
    const ${imports}, tf = require('@tensorflow/tfjs');
    const layer = layers.rmsNormalization();
    const { kernelNames } = await tf.profile(() => layer.apply(tf.ones([1, 2])));
    const [registered] = tf.serialization.SerializationMap.getMap().classNameMap[layer.getClassName()];
    let caught;
    try { layers.loraDense({}); } catch (error) { caught = error; }
    console.log(kernelNames.includes('HushgradFused'), layer instanceof registered,
      caught instanceof main.ConfigurationError, main.groupNormalization === layers.groupNormalization);
  })()`;
  expect(String(execFileSync(process.execPath, ['-e', program], { cwd }))).toBe(
    'true true true true\n',
  );
});

test.each(["import 'hushgrad/layers'", "require('hushgrad/layers')"])(
  'a bundler for browsers takes %s',
  (contents) => {
    const { metafile } = buildSync({
      stdin: { contents, resolveDir: cwd },
      absWorkingDir: cwd,
      bundle: true,
      platform: 'browser',
      external: ['@tensorflow/tfjs'],
      write: false,
      metafile: true,
    });
    expect(Object.keys(metafile.inputs)).toEqual([
      expect.stringMatching(/^dist\/layers\.m?js$/),
      '<stdin>',
    ]);
  },
);

test('processes that save to one folder and are killed leave one whole model', async () => {
  const folder = mkdtempSync(join(tmpdir(), 'hushgrad-killed-'));
  writeFileSync(join(folder, 'notes'), 'mine');
  const program = `(async () => {
    const tf = require('@tensorflow/tfjs'), { loadModel, saveModel } = require('hushgrad');
    for (let units = 1; ; units++) {
      await saveModel(tf.sequential({ layers: [tf.layers.dense({ inputShape: [3], units })] }), process.argv[1]);
      if (units % 5 === 0) await loadModel(process.argv[1]);
      console.log(units);
    }
  })()`;
  for (let round = 0; round < 3; round++) {
    const children = [0, 1].map(() => spawn(process.execPath, ['-e', program, folder], { cwd }));
    const ends = Promise.all(children.map((child) => once(child, 'exit')));
    await Promise.all(children.map(({ stdout }) => once(stdout, 'data')));
    await setTimeout(200 + 7 * round);
    for (const child of children) child.kill('SIGKILL');
    expect((await ends).map(([, signal]) => signal)).toEqual(['SIGKILL', 'SIGKILL']);
    expect(openSealed(folder, 'model.json').index.hushgrad).toBeDefined();
  }
  expect(readFileSync(join(folder, 'notes'), 'utf8')).toBe('mine');
  rmSync(folder, { recursive: true });
});
