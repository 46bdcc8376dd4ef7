// Every way for a record to reach the sum. A feature that adds one joins with an entry here.
import type { MODELS } from './models';
import type { Mark } from './paths';
import type { ROUTES } from './routes';

export interface Case {
  model: keyof typeof MODELS;
  /** What the case must be seen to do. */
  takes: Mark[];
  /** The same on a backend that compiles nothing, where that differs. */
  otherwise?: Mark[];
  /** What it must also do on the native backend. */
  natively?: Mark[];
  /** How the clipper is called; by default, directly. */
  route?: keyof typeof ROUTES;
  /** The row counts that a user may have. Without them a record is an example. */
  rows?: number[];
  views?: number;
  /** Whether the loss gives each row a weight. */
  weighted?: boolean;
  /** The data set is so many equal records, which all round the same way. */
  crowd?: number;
  // Each of these is drawn at random unless it is given.
  mode?: 'fixed' | 'auto' | 'adaptive';
  secondMoments?: boolean;
  groups?: boolean;
}

const gram = {
  secondMoments: false,
  takes: ['Gram'],
  otherwise: ['formed'],
} satisfies Partial<Case>;
const LIGHT = [1, 2, 3, 7];
const HEAVY = [1, 2, 40, 257];

// prettier-ignore
export const CASES: Record<string, Case> = {
  'dense': { model: 'plain', takes: ['formed'] },
  'factored': { model: 'outer', secondMoments: false, takes: ['factored'] },
  'factored, in blocks': { model: 'split', takes: ['factored'] },
  'a product that is formed': { model: 'longSequence', takes: ['formed'] },
  'embedding': { model: 'table', takes: ['table'] },
  'an embedding that is formed': { model: 'smallTable', takes: ['formed'] },
  'Gram, fixed': { model: 'shortSequence', mode: 'fixed', ...gram },
  'Gram, auto': { model: 'shortSequence', mode: 'auto', ...gram },

  'a tied table': { model: 'tied', ...gram, takes: ['Gram', 'tied'] },
  'a tied table, with second moments': { model: 'tied', secondMoments: true, takes: ['formed', 'squares'] },
  'a decoder': { model: 'decoder', secondMoments: false, takes: ['fused', 'tied'], otherwise: ['formed'] },
  'a decoder over a frozen table': { model: 'frozenDecoder', takes: ['fused'], otherwise: ['formed'], natively: ['packed'] },
  'pieces that share frozen weights': { model: 'mostlyFrozen', route: 'pieces', takes: [], natively: ['together'] },

  'second moments, fixed': { model: 'outer', mode: 'fixed', secondMoments: true, takes: ['factored', 'squares'] },
  'second moments, auto': { model: 'outer', mode: 'auto', secondMoments: true, takes: ['factored', 'squares'] },
  'second moments of an embedding': { model: 'table', secondMoments: true, takes: ['table', 'squares'] },
  'second moments of a sequence': { model: 'shortSequence', secondMoments: true, takes: ['formed', 'squares'] },
  'groups': { model: 'outerWithBias', groups: true, takes: ['groups'] },
  'adaptive, in groups': { model: 'outerWithBias', mode: 'adaptive', groups: true, takes: ['groups', 'counts'] },

  'a network': { model: 'network', takes: ['factored', 'formed'] },
  'a convolution': { model: 'convolution', takes: ['factored', 'formed'] },
  'attention': { model: 'attention', secondMoments: false, takes: ['Gram', 'table'], otherwise: ['table'] },

  'views': { model: 'outerWithBias', views: 3, takes: ['several rows'] },
  'views of an embedding': { model: 'table', views: 2, takes: ['several rows', 'table'] },
  'light users': { model: 'outerWithBias', rows: LIGHT, takes: ['several rows'], natively: ['in place'] },
  'light users, Gram': { model: 'shortSequence', rows: [1, 2], ...gram },
  'light users of an embedding': { model: 'table', rows: [1, 2], takes: ['several rows', 'table'] },
  'light users of a tied table': { model: 'tied', rows: [1, 2], ...gram, takes: ['tied', 'several rows'] },
  'heavy users': { model: 'outerWithBias', rows: HEAVY, takes: ['heavy user'] },
  'heavy users with views': { model: 'plain', rows: HEAVY, views: 2, mode: 'adaptive', takes: ['heavy user', 'counts'] },

  'weights': { model: 'outerWithBias', weighted: true, takes: ['factored'] },
  'users with weights': { model: 'table', weighted: true, rows: [1, 2, 257], takes: ['several rows', 'heavy user'] },

  'a kernel with no rule, factored': { model: 'outerWithBias', route: 'unbatched', takes: ['not compiled', 'factored'] },
  'a kernel with no rule, attention': { model: 'attention', route: 'unbatched', takes: ['not compiled', 'table'] },
  'a kernel with no rule, heavy users': { model: 'plain', route: 'unbatched', rows: HEAVY, takes: ['not compiled', 'heavy user'] },
  'under a gradient tape': { model: 'outerWithBias', route: 'tape', takes: ['not compiled', 'watched'] },
  'inside vmap': { model: 'plain', route: 'trace', mode: 'auto', takes: ['not compiled', 'watched'] },
  'ranks': { model: 'outerWithBias', route: 'ranks', mode: 'adaptive', takes: ['ranks', 'counts'] },
  'ranks, users': { model: 'table', route: 'ranks', rows: [1, 2], takes: ['ranks', 'table'] },
  'in pieces': { model: 'outerWithBias', route: 'pieces', mode: 'adaptive', takes: ['counts'] },
  'users in pieces': { model: 'table', route: 'pieces', rows: [1, 2], takes: ['several rows', 'table'] },
  'users of several shapes': { model: 'outerWithBias', route: 'split', rows: [2], takes: ['heavy user'] },

  'a crowd, dense': { model: 'plain', crowd: 2048, takes: ['formed', 'chunks'] },
  'a crowd, factored': { model: 'outer', crowd: 2048, takes: ['factored', 'chunks'] },
  'a crowd, Gram': { model: 'shortSequence', crowd: 2048, ...gram },
  'a crowd, tied': { model: 'tied', crowd: 2048, ...gram, takes: ['tied', 'chunks'] },
  'a crowd, embedding': { model: 'table', crowd: 2048, takes: ['table', 'chunks'] },
  'a crowd, a kernel with no rule': { model: 'table', route: 'unbatched', crowd: 2048, takes: ['not compiled', 'chunks'] },
  'a crowd under a gradient tape': { model: 'outer', route: 'tape', crowd: 2048, takes: ['not compiled', 'watched', 'chunks'] },
  'a crowd of users': { model: 'plain', rows: [2], crowd: 2048, takes: ['several rows', 'chunks'] },
  'a crowd in pieces': { model: 'outer', route: 'largePieces', crowd: 2048, takes: ['factored'] },
  'a crowd over ranks': { model: 'outer', route: 'ranks', crowd: 2048, takes: ['ranks'] },
};
