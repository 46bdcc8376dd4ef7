// Trains a small transformer with differential privacy, on synthetic documents.
//
//   npx tsx examples/transformer.ts [--mechanism dp-ftrl] [--steps 150] [--audit]
import { parseArgs } from 'node:util';
import * as tf from '@tensorflow/tfjs';
import { adam, train } from 'hushgrad';
import { bandMfStrategy } from 'hushgrad/accounting';
import { TRANSFORMER, transformer } from './models/transformer';
import { main, summary } from './terminal';

/** Random words, a fifth of them replaced by one of the eight keywords of the document's topic. */
function documents(count: number): { x: tf.Tensor; y: tf.Tensor } {
  const { tokens, vocabulary, classes } = TRANSFORMER;
  const below = (limit: number): number => Math.floor(Math.random() * limit);
  const topics = new Int32Array(count).map(() => below(classes));
  const words = new Int32Array(count * tokens).map((_, i) =>
    Math.random() < 0.2 ? 8 * topics[Math.floor(i / tokens)] + below(8) : below(vocabulary),
  );
  return { x: tf.tensor(words, [count, tokens]), y: tf.tensor(topics) };
}

main(async () => {
  const { values } = parseArgs({
    options: {
      mechanism: { type: 'string', default: 'dp-sgd' },
      steps: { type: 'string', default: '150' },
      audit: { type: 'boolean', default: false },
    },
  });
  if (!['dp-sgd', 'dp-ftrl'].includes(values.mechanism)) {
    throw new Error(`--mechanism must be dp-sgd or dp-ftrl, got ${values.mechanism}.`);
  }

  const run = await train(transformer(), documents(20_000), {
    loss: 'softmaxCrossEntropy',
    optimizer: adam({ learningRate: 1e-3 }),
    datasetSize: 20_000,
    batchSize: 64,
    steps: Number(values.steps),
    privacy: {
      epsilon: 3,
      delta: 1e-5,
      clipNorm: 1,
      strategy: values.mechanism === 'dp-ftrl' ? bandMfStrategy({ bands: 4 }) : undefined,
    },
    validation: { ...documents(500), public: true },
    audit: values.audit ? { canaries: 1000 } : undefined,
  });
  console.log(summary(run));
  if (run.audit) {
    const { epsilon, gdpEpsilon, theoreticalEpsilon, attackAuc } = run.audit;
    console.log(
      `Audit: ε ≥ ${epsilon.toFixed(3)} (${gdpEpsilon.toFixed(3)} if the curve is Gaussian) ` +
        `against a theoretical ${theoreticalEpsilon.toFixed(3)}; attack AUC ${attackAuc.toFixed(3)}`,
    );
    console.log('An audit is not itself private, and a small result certifies nothing.');
  }
});
