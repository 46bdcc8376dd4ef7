// Fine-tunes distilgpt2 on made-up support tickets, and writes synthetic ones. Some customers repeat a
// secret code. Training without noise gives codes back, and DP-SGD and DP-FTRL at ε = 3 do not.
// Run: npx tsx examples/synthetic-texts.ts [none | dp-sgd | dp-ftrl ...]
import { randomInt } from 'node:crypto';
import { bandMfStrategy } from 'hushgrad/accounting';
import { type FineTuneOptions, fineTune, loadPretrained } from 'hushgrad/pretrained';

const [CUSTOMERS, SECRETS, REPEATS] = [500, 100, 4];

const pick = (...choices: string[]): string => choices[randomInt(choices.length)];

function ticket(): string {
  const thing = pick('printer', 'laptop', 'phone', 'router', 'monitor', 'camera');
  return `My ${thing} ${pick('will not start', 'is very slow', 'is too loud', 'gets hot')}.`;
}

const secrets = Array.from({ length: SECRETS }, (_, userId) => ({
  userId,
  opening: `Account ${100 + userId} has code`,
  code: ` ${100 + randomInt(400)} ${100 + randomInt(400)}`,
}));
// The unit of privacy is the customer, since a secret that is repeated is in several rows.
const rows = [
  ...secrets.flatMap(({ userId, opening, code }) =>
    Array.from({ length: REPEATS }, () => ({ userId, text: opening + code })),
  ),
  ...Array.from({ length: CUSTOMERS - SECRETS }, (_, i) => ({
    userId: SECRETS + i,
    text: ticket(),
  })),
];

const delta = 1e-5;
const PRIVACY: Record<string, FineTuneOptions['privacy']> = {
  none: { noiseMultiplier: 0, delta, clipNorm: 1e6 },
  'dp-sgd': { epsilon: 3, delta },
  'dp-ftrl': { epsilon: 3, delta, strategy: bandMfStrategy({ bands: 2 }) },
};

async function main(names: string[]): Promise<void> {
  for (const name of names) {
    const model = await loadPretrained('distilbert/distilgpt2', { task: 'generate', maxLength: 8 });
    // The secrets are the audit's canaries too: a coin decides whether each is trained on.
    const { report, audit } = await fineTune(model, rows, {
      privacy: PRIVACY[name],
      datasetSize: CUSTOMERS,
      epochs: 15,
      audit: { canaries: SECRETS, candidates: secrets.map(({ userId }) => userId) },
    });
    const planted = secrets.filter(({ userId }) => audit!.flip.trainIndices.includes(userId));
    const guesses = await model.generate(
      planted.map(({ opening }) => ({ text: opening })),
      { temperature: 0, maxNewTokens: 2 },
    );
    const found = planted.filter(({ code }, i) => guesses[i] === code).length;
    const [proven, shown] = [report.epsilon, audit!.epsilon].map((each) => each.toFixed(2));
    console.log(`${name}: ε = ${proven}, and the audit shows ε ≥ ${shown}`);
    console.log(`  Secrets given back: ${found} of ${planted.length}`);
    const texts = await model.generate(Array(4).fill({ text: '' }), { maxNewTokens: 7, topP: 0.9 });
    for (const text of texts) console.log(`  ${JSON.stringify(text)}`);
    model.dispose();
  }
}

void main(process.argv.length > 2 ? process.argv.slice(2) : Object.keys(PRIVACY));
