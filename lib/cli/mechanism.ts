import { Option } from 'commander';
import { checkChoice, checkInteger, checkNumber } from '../base/errors';
import * as strategies from '../privacy/strategies';
import type { PricingOptions, Sampling } from '../privacy/planning/options';
import { numeric } from './options';

type Argument = number | string | undefined;

const count = (name: string, value: Argument): number =>
  checkInteger(`The N of --strategy ${name}:N`, value, { min: 1 });

const STRATEGIES: Record<string, (argument: Argument) => PricingOptions['strategy']> = {
  'band-mf': (bands) => strategies.bandMfStrategy({ bands: count('band-mf', bands) }),
  blt: (buffers) =>
    strategies.bltStrategy(buffers === undefined ? {} : { maxBuffers: count('blt', buffers) }),
  bisr: (bands) => strategies.bisrStrategy({ bandwidth: count('bisr', bands) }),
  bsr: (bands) => strategies.bsrStrategy({ bandwidth: count('bsr', bands) }),
  'lambda-cgd': (lambda) =>
    strategies.lambdaCgdStrategy({
      lambda: checkNumber('The λ of --strategy lambda-cgd:λ', lambda),
    }),
  identity: () => strategies.identityStrategy(),
};

const SAMPLERS: Record<string, Sampling['kind']> = {
  poisson: 'poisson',
  'k-out-of-t': 'kOutOfT',
  'cyclic-poisson': 'cyclicPoisson',
  'balls-in-bins': 'ballsInBins',
  'b-min-sep': 'bMinSep',
  sequential: 'sequential',
};

/** The library's spelling, such as ballsInBins, is accepted too: its messages use it. */
function lookUp<T>(flag: string, table: Record<string, T>, name: string): T {
  const bare = (text: string): string => text.replaceAll('-', '').toLowerCase();
  const names = Object.keys(table);
  return table[checkChoice(flag, names.find((known) => bare(known) === bare(name)) ?? name, names)];
}

export interface MechanismFlags {
  strategy?: PricingOptions['strategy'];
  sampler?: Sampling['kind'];
}

export function strategyOption({ auto }: { auto: boolean }): Option {
  const forms = `band-mf:N, blt[:N], bisr:N, bsr:N, lambda-cgd:λ, identity${auto ? ', auto' : ''}`;
  return new Option('--strategy <name>', `correlate the noise (DP-FTRL): ${forms}`).argParser(
    (text) => {
      if (auto && text === 'auto') return text;
      const [name, ...rest] = text.split(':');
      const argument = rest.length > 0 ? numeric(rest.join(':')) : undefined;
      return lookUp('--strategy', STRATEGIES, name)(argument);
    },
  );
}

export function samplerOption(): Option {
  const help = `how batches are drawn: ${Object.keys(SAMPLERS).join(', ')}`;
  return new Option('--sampler <name>', help).argParser((text) =>
    lookUp('--sampler', SAMPLERS, text),
  );
}
