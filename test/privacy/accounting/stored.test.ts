import {
  Accountant,
  advantageBudget,
  betaBudget,
  compose,
  ConfigurationError,
  deltaBudget,
  discreteGaussian,
  discreteLaplace,
  dpsgd,
  epsDelta,
  epsilonBudget,
  FormatError,
  identity,
  laplace,
  nonprivate,
  processFromJSON,
  riskBudget,
} from '../../../lib/accounting';
import { expectNear } from './exact';
import accountantV1 from './fixtures/accountant-v1.json';
import processV1 from './fixtures/process-v1.json';
import { step } from './steps';

describe('a stored process', () => {
  const noise = dpsgd.gaussian(2);
  const everyKind = compose(
    noise.repeat(3),
    epsDelta(0.1, 1e-9),
    laplace(10),
    discreteLaplace({ scale: 20, sensitivity: 2 }),
    discreteGaussian({ sigma: 9 }),
    dpsgd.poisson(nonprivate(), { sampleRate: 1e-9 }),
    dpsgd.poisson(dpsgd.adaclip(noise, { expectedBatchSize: 256 }), { sampleRate: 1 / 3 }),
    step(2, 0.01, { truncatedBatchSize: 20, datasetSize: 1000 }),
    dpsgd.parallelPoisson(noise, { sampleRate: 0.01, workers: 2 }),
    dpsgd.groupPoisson(noise, { sampleRate: 0.01, groupSize: 3 }),
    dpsgd.kOutOfT(noise, { k: 2, t: 5, allocation: 'total' }),
  );

  test('version 1 opens, and is what we write', () => {
    expect(JSON.parse(JSON.stringify(everyKind))).toEqual(processV1);
    expect(processFromJSON(processV1).epsilonAt(1e-5)).toBe(everyKind.epsilonAt(1e-5));
  });

  test.each([identity(), nonprivate(), step(Math.PI, 1 / 93)])('%# survives text', (process) => {
    expect(processFromJSON(JSON.stringify(process)).data).toEqual(process.data);
  });

  test('does not share memory with its source, and ignores the order of keys', () => {
    const process = {
      sampleRate: 0.1,
      inner: { noiseMultiplier: 1, kind: 'gaussian' },
      kind: 'poisson',
    };
    const restored = processFromJSON({ version: 1, process });
    process.inner.noiseMultiplier = 9;
    expect(restored.compose(step(1, 0.1)).data).toEqual(step(1, 0.1).repeat(2).data);
  });

  let deep: object = noise.data;
  for (let i = 0; i < 100_000; i++) deep = { kind: 'poisson', inner: deep, sampleRate: 0.5 };
  const v1 = (process: unknown): object => ({ version: 1, process });
  const terms = (...list: unknown[]): object => v1({ kind: 'composition', terms: list });

  test.each<[string, () => unknown, RegExp]>([
    ['broken text', () => '{"version": 1', /malformed/],
    ['null', () => null, /version 1/],
    ['a later version', () => ({ version: 2, process: noise.data }), /later hushgrad/],
    ['no process', () => ({ version: 1 }), /Expected a process/],
    ['an accountant', () => accountantV1, /no option 'budget'/],
    ['an unknown kind', () => v1({ kind: 'shuffle' }), /got 'shuffle'/],
    ['an inherited name', () => v1({ kind: 'constructor' }), /got 'constructor'/],
    ['an unknown field', () => v1({ ...noise.data, sensitivity: 2 }), /no option 'sensitivity'/],
    ['a missing field', () => v1({ kind: 'epsDelta', epsilon: 1 }), /delta/],
    ['a missing default', () => v1({ kind: 'discreteGaussian', sigma: 1 }), /sensitivity/],
    ['a lost number', () => v1({ kind: 'gaussian', noiseMultiplier: null }), /noiseMultiplier/],
    ['a negative count', () => terms({ process: noise.data, count: -1 }), /count/],
    ['a term that is no object', () => terms(null), /object/],
    ['nested lists', () => terms({ process: noise.repeat(2).data, count: 1 }), /flat/],
    ['endless nesting', () => v1(deep), /nest/],
  ])('%s is a FormatError', (_, json, message) => {
    expect(() => processFromJSON(json())).toThrow(FormatError);
    expect(() => processFromJSON(json())).toThrow(message);
  });
});

describe('an accountant', () => {
  // One Gaussian with σ = 1 has ε = 4.377, δ(1) = 0.1269, advantage 0.383, β = 0.9076, risk 0.253.
  test.each([
    epsilonBudget(4.38, 1e-5),
    deltaBudget(0.127, 1),
    advantageBudget(0.383),
    betaBudget(0.907, 0.01),
    riskBudget(0.253, 0.3),
  ])('knows when %j is exceeded, also after storage', (budget) => {
    const empty = new Accountant({ budget });
    const full = empty.compose(dpsgd.gaussian(2).repeat(4));
    const over = full.compose(dpsgd.gaussian(5));
    const restored = [empty, full, over].map((each) => Accountant.fromJSON(JSON.stringify(each)));
    expect([empty, full, over].map((each) => each.budgetExceeded)).toEqual([false, false, true]);
    expect(restored.map((each) => each.budgetExceeded)).toEqual([false, false, true]);
    expect(restored[2].toJSON()).toEqual(over.toJSON());
  });

  test('without a budget is never exceeded', () => {
    const accountant = Accountant.fromJSON(new Accountant().compose(nonprivate()).toJSON());
    expect([accountant.budgetExceeded, accountant.epsilonAt(0.5)]).toEqual([false, Infinity]);
  });

  test('lets one release spend its budget exactly', () => {
    const accountant = new Accountant({ budget: epsilonBudget(0.3, 0) });
    expect(accountant.compose(epsDelta(0.3)).budgetExceeded).toBe(false);
    expect(accountant.compose(epsDelta(0.3), epsDelta(1e-9)).budgetExceeded).toBe(true);
  });

  test('version 1 opens', () => {
    const accountant = Accountant.fromJSON(accountantV1);
    expectNear(accountant.epsilonAt(1e-5), 3.141018);
    expect(accountant.budgetExceeded).toBe(true);
    expect(accountant.toJSON()).toEqual(accountantV1);
  });

  test('refuses a bad or missing budget', () => {
    expect(() => epsilonBudget(NaN, 1e-5)).toThrow(ConfigurationError);
    expect(() => new Accountant({ budget: 3 as never })).toThrow(/epsilonBudget/);
    expect(() => new Accountant({ epsilon: 3 } as never)).toThrow(/no option/);
    for (const budget of [undefined, { metric: 'epsilon', epsilon: 3 }, { metric: 'renyi' }]) {
      expect(() => Accountant.fromJSON({ ...accountantV1, budget })).toThrow(FormatError);
    }
  });
});
