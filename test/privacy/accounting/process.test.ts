import {
  AccountingError,
  cached,
  compose,
  ConfigurationError,
  discreteGaussian,
  discreteLaplace,
  dpsgd,
  epsDelta,
  identity,
  laplace,
  processFromJSON,
  repeat,
} from '../../../lib/accounting';
import { addon } from '../../../lib/privacy/accounting/addon';
import { expectTightBound, gaussianDelta } from './exact';
import { step } from './steps';

afterEach(() => jest.restoreAllMocks());

describe('composition', () => {
  test('merges equal steps and drops identities', () => {
    let process = identity();
    for (let i = 0; i < 100_000; i++) process = process.compose(step(1, 0.01), identity());
    expect(process.data).toEqual({
      kind: 'composition',
      terms: [{ process: step(1, 0.01).data, count: 100_000 }],
    });
    expect(compose().data).toEqual({ kind: 'identity' });
    expect(repeat(compose(laplace(1), identity()), 1).data).toEqual(laplace(1).data);
  });

  test('keeps 10,000 different steps as a flat list, appended or prepended', () => {
    let [process, muSquared] = [identity(), 0];
    for (let i = 0; i < 10_000; i++) {
      const next = dpsgd.gaussian(100 + i / 100);
      process = i % 2 ? process.compose(next) : next.compose(process);
      muSquared += (100 + i / 100) ** -2;
    }
    const restored = processFromJSON(JSON.stringify(process));
    expect(restored.data).toHaveProperty('terms.length', 10_000);
    expectTightBound(restored.deltaAt(1), gaussianDelta(Math.sqrt(muSquared), 1), 1e-9);
  });

  test('a long history composed with itself doubles its counts', () => {
    let process = compose(...Array.from({ length: 40 }, (_, i) => laplace(i + 1)));
    const expected = process.repeat(2 ** 40).data;
    for (let i = 0; i < 40; i++) process = process.compose(process);
    expect(process.data).toEqual(expected);
  });

  test('2^32 + 5 steps are not 5', () => {
    const process = step(1000, 0.001).repeat(2 ** 32 + 5);
    const limit = dpsgd.gaussian(1e6 / 2 ** 16).epsilonAt(1e-5);
    expectTightBound(process.epsilonAt(1e-5, { maxGridSize: 2e6 }), limit, 0.05);
  });

  test('too many steps are refused', () => {
    expect(() => step(1, 0.1).repeat(1e13).epsilonAt(1e-5)).toThrow(AccountingError);
    expect(() =>
      laplace(1)
        .repeat(2 ** 40)
        .repeat(2 ** 40),
    ).toThrow(ConfigurationError);
  });

  test('leaves its operands unchanged, and their data is frozen', () => {
    const process = step(1, 0.1).repeat(2);
    const before = JSON.stringify(process);
    process.compose(process).repeat(3);
    const data = process.data as any; // eslint-disable-line @typescript-eslint/no-explicit-any
    expect(() => (data.terms[0].process.inner.noiseMultiplier = 9)).toThrow(/read only/);
    expect(() => (data.terms[0].count = 1)).toThrow(/read only/);
    expect(() => data.terms.pop()).toThrow(/delete/);
    expect(JSON.stringify(process)).toBe(before);
  });
});

describe('the cache', () => {
  test('serves equal processes, and several metrics, from one composition', () => {
    const native = jest.spyOn(addon(), 'compose');
    const process = step(1.234, 0.02).repeat(50);
    expect(native).not.toHaveBeenCalled();
    process.epsilonAt(1e-5);
    step(1.234, 0.02).repeat(50).epsilonAt(1e-6);
    process.advantage();
    process.betaAt(0.1);
    expect(native).toHaveBeenCalledTimes(1);
  });

  test('is bounded, and a cached process outlasts eviction', () => {
    const [plain, kept] = [step(1.5, 0.02).repeat(7), cached(step(1.6, 0.02).repeat(7))];
    const answers = [plain.epsilonAt(1e-5), kept.epsilonAt(1e-5)];
    // Each of these holds 72 MB.
    for (let i = 0; i < 4; i++) epsDelta(450 + i).advantage();
    const native = jest.spyOn(addon(), 'compose');
    expect(kept.epsilonAt(1e-5)).toBe(answers[1]);
    expect(native).toHaveBeenCalledTimes(0);
    expect(plain.epsilonAt(1e-5)).toBe(answers[0]);
    expect(native).toHaveBeenCalledTimes(1);
    expect(kept.data).toEqual(step(1.6, 0.02).repeat(7).data);
  });
});

describe('bad input', () => {
  const noise = dpsgd.gaussian(1);

  test.each<[() => unknown, RegExp]>([
    [() => dpsgd.gaussian(NaN), /noiseMultiplier.*NaN/],
    [() => dpsgd.gaussian(-1), /noiseMultiplier.*≥ 0/],
    [() => laplace('1' as never), /noiseMultiplier/],
    [() => epsDelta(1, 2), /delta.*\[0, 1\]/],
    [() => discreteLaplace({ scale: 1, sensitivity: 0.5 }), /sensitivity must be an integer/],
    [() => discreteGaussian({ sigma: 1, kind: 'identity' } as never), /no option 'kind'/],
    [() => step(1, 256), /Did you mean batchSize \/ datasetSize/],
    [() => step(1, 0.1, { datasetSize: 100 }), /both.*or neither/],
    [() => step(1, 0.1, { truncatedBatchSize: 10 }), /both.*or neither/],
    [() => dpsgd.poisson(noise, { rate: 0.1 } as never), /no option 'rate'/],
    [() => dpsgd.poisson(noise, 0.1 as never), /must be an object/],
    [() => dpsgd.poisson(1 as never, { sampleRate: 0.1 }), /needs a process/],
    [() => dpsgd.poisson(laplace(1), { sampleRate: 0.1 }), /got laplace/],
    [() => dpsgd.poisson(noise.repeat(2), { sampleRate: 0.1 }), /got composition/],
    [() => dpsgd.groupPoisson(step(1, 0.1), { sampleRate: 0.1, groupSize: 2 }), /got poisson/],
    [() => dpsgd.parallelPoisson(noise, { sampleRate: 0.1, workers: 0 }), /workers/],
    [() => dpsgd.adaclip(step(1, 0.1), { expectedBatchSize: 9 }), /inside the sampler/],
    [() => dpsgd.kOutOfT(noise, { k: 4, t: 3 }), /k must be an integer in \[0, 3\]/],
    [() => dpsgd.kOutOfT(noise, { k: 1, t: 3, allocation: 'any' as never }), /'block', 'total'/],
    [() => noise.repeat(1.5), /integer/],
    [() => noise.compose(noise.toJSON() as never), /processFromJSON/],
    [() => noise.epsilonAt(NaN), /delta/],
    [() => noise.deltaAt(-1), /epsilon/],
    [() => noise.betaAt(2), /alpha/],
    [() => noise.riskAt(undefined as never), /prior/],
  ])('%# is refused with its reason', (call, message) => {
    expect(call).toThrow(ConfigurationError);
    expect(call).toThrow(message);
  });
});
