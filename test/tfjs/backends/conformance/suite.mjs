// Bundled by run.mjs. Declares TensorFlow.js's own operation tests for the backend in $BACKEND.
import '@tensorflow/tfjs-core/dist/public/chained_ops/register_all_chained_ops.js';
import '@tensorflow/tfjs-core/dist/register_all_gradients.js';
import '../../../../lib/tfjs/backends/index.ts';
import { setTestEnvs } from '@tensorflow/tfjs-core/dist/jasmine_util.js';

const backendName = process.env.BACKEND;
setTestEnvs([{ name: 'backend', backendName, flags: {}, isDataSync: true }]);
export const declared = import('@tensorflow/tfjs-core/dist/tests.js');
