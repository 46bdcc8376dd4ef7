// Fine-tunes distilgpt2 on made-up support tickets, and writes synthetic ones. A few tickets hold a
// secret code. Training without noise gives the codes back, and DP-SGD and DP-FTRL at ε = 3 do not.
// Run: npx tsx examples/synthetic-texts.ts [none | dp-sgd | dp-ftrl ...]
import { randomInt } from 'node:crypto';
import { bandMfStrategy } from 'hushgrad/accounting';
import { type FineTuneOptions, fineTune, loadPretrained } from 'hushgrad/pretrained';

const [TICKETS, CANARIES, SECRETS] = [800, 200, 8];

const pick = (...choices: string[]): string => choices[randomInt(choices.length)];
const code = (): string => Array.from({ length: 5 }, () => randomInt(10)).join(' ');

function ticket(): string {
  const thing = pick('printer', 'laptop', 'phone', 'router', 'monitor', 'camera');
  const fault = pick('will not start', 'is very slow', 'makes a noise', 'gets too hot');
  return `Ticket: my ${thing} ${fault}. ${pick('Please help.', 'Can you fix it?', 'Call me.')}`;
}

// Each secret is in one row, so it belongs to one record. The audit's canaries are rows of the same
// kind, of which a coin keeps each out of training.
const openingOf = (account: number): string => `Ticket: the code of account ${account} is`;
const coded = Array.from({ length: SECRETS + CANARIES }, (_, i) => ({
  opening: openingOf(100 + i),
  code: ` ${code()}`,
}));
const secrets = coded.slice(CANARIES);
const rows = [
  ...coded.map(({ opening, code }) => ({ text: opening + code })),
  ...Array.from({ length: TICKETS - coded.length }, () => ({ text: ticket() })),
];

const delta = 1e-5;
const RUNS: Record<string, FineTuneOptions> = {
  none: { privacy: { noiseMultiplier: 0, delta } },
  'dp-sgd': { privacy: { epsilon: 3, delta } },
  'dp-ftrl': { privacy: { epsilon: 3, delta, strategy: bandMfStrategy({ bands: 4 }) } },
};

async function main(names: string[]): Promise<void> {
  for (const name of names) {
    const model = await loadPretrained('distilbert/distilgpt2', {
      task: 'generate',
      maxLength: 16,
    });
    const { report, audit } = await fineTune(model, rows, {
      ...RUNS[name],
      datasetSize: TICKETS,
      audit: { canaries: CANARIES, candidates: Array.from({ length: CANARIES }, (_, i) => i) },
    });
    const guesses = await model.generate(
      secrets.map(({ opening }) => ({ text: opening })),
      { temperature: 0, maxNewTokens: 5 },
    );
    const found = secrets.filter(({ code }, i) => guesses[i] === code).length;
    console.log(
      `${name}: ε = ${report.epsilon.toFixed(2)}, and the audit shows ε ≥ ${audit!.epsilon.toFixed(2)}`,
    );
    console.log(`  Secrets given back: ${found} of ${SECRETS}`);
    for (const text of await model.generate(Array(4).fill({ text: '' }), {
      maxNewTokens: 20,
      topP: 0.9,
    }))
      console.log(`  ${JSON.stringify(text)}`);
    model.dispose();
  }
}

void main(process.argv.length > 2 ? process.argv.slice(2) : Object.keys(RUNS));
