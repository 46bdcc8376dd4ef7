// The floating-point operations in the matrix products that one example needs: forwards, and each
// gradient once. Norms, recomputation and products whose results are not read do not count.

const RANK = 8;

/** Which gradients a layer needs. */
interface Needs {
  readonly input: boolean;
  readonly weight: boolean;
}
const BOTH = { input: true, weight: true };
const FIRST = { input: false, weight: true };

const dense = (rows: number, inputs: number, outputs: number, needs: Needs = BOTH): number =>
  2 * rows * inputs * outputs * (1 + Number(needs.input) + Number(needs.weight));

const adapter = (rows: number, inputs: number, outputs: number, input: boolean): number =>
  dense(rows, inputs, RANK, { input, weight: true }) + dense(rows, RANK, outputs);

/** Over pairs of a query and a key. There are two products forwards, and four backwards. */
const attention = (pairs: number, width: number, products: number = 6): number =>
  2 * pairs * width * products;

const overLayers = (count: number, layer: (index: number) => number): number =>
  Array.from({ length: count }, (_, index) => layer(index)).reduce((sum, each) => sum + each);

function minilm(full: boolean): number {
  const [tokens, width, layers] = [64, 384, 6];
  const later = { input: true, weight: full };
  const blocks = overLayers(layers, (index) => {
    const read = index === layers - 1 ? 1 : tokens;
    // Under LoRA nothing before the first block learns, and neither do that block's keys.
    const input = full || index > 0;
    return (
      dense(read + 2 * tokens, width, width, { input, weight: full }) +
      (full ? 0 : adapter(read + tokens, width, width, input)) +
      attention(read * tokens, width, input ? 6 : 5) +
      dense(read, width, width + 8 * width, later)
    );
  });
  return blocks + dense(1, width, width, later) + dense(1, width, 2);
}

function distilgpt2(): number {
  // The last of the 64 tokens is only a label.
  const [tokens, width] = [63, 768];
  const frozen = { input: true, weight: false };
  const blocks = overLayers(
    6,
    (index) =>
      dense(tokens, width, 3 * width, { input: index > 0, weight: false }) +
      adapter(tokens, width, 3 * width, index > 0) +
      attention((tokens * (tokens + 1)) / 2, width) +
      dense(tokens, width, width + 8 * width, frozen),
  );
  return blocks + dense(tokens, width, 50257, frozen);
}

const FOR_AN_EXAMPLE: Record<string, number> = {
  logreg: dense(1, 100, 2, FIRST),
  mlp: dense(1, 784, 512, FIRST) + dense(1, 512, 256) + dense(1, 256, 10),
  cnn: dense(14 * 14, 64, 16, FIRST) + dense(5 * 5, 256, 32) + dense(1, 512, 32) + dense(1, 32, 10),
  transformer: 2 * (dense(64, 128, 12 * 128) + attention(64 * 64, 128)) + dense(1, 128, 4),
  'encoder-lora': minilm(false),
  'encoder-full': minilm(true),
  'decoder-lora': distilgpt2(),
};

export function withFlops<W extends { name: string; batchSize: number }>(workload: W): W {
  return { ...workload, flops: workload.batchSize * FOR_AN_EXAMPLE[workload.name] };
}
