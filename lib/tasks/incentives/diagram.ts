// The game as an influence diagram: circles are chance, squares decisions and diamonds payoffs.
import { renderSvg } from '../../base/charts';
import { checkChoice, checkOptions } from '../../base/errors';
import type { GameOptions } from './game';

type Shape = 'circle' | 'square' | 'diamond';
type Node = [meaning: string, owner: string, shape: Shape, x: number, y: number];

const [WIDTH, HEIGHT] = [640, 360];
const RADIUS = 20;

const NODES: Record<string, Node> = {
  a: ['population value', 'chance', 'circle', 60, 40],
  b: ['own value', 'chance', 'circle', 170, 130],
  p: ['privacy concern', 'chance', 'circle', 60, 260],
  c: ['share?', 'subject', 'square', 200, 220],
  u: ['utility', 'subject', 'diamond', 200, 320],
  σ: ['noise scale', 'designer', 'square', 380, 290],
  d: ['report', 'chance', 'circle', 330, 130],
  f: ['estimate', 'analyst', 'square', 480, 130],
  v: ['−(f − a)²', 'analyst', 'diamond', 580, 40],
};

const EDGES = ['ab', 'av', 'bd', 'cd', 'pc', 'pu', 'cu', 'σc', 'σu', 'df', 'fv'];
/** The one difference between the games: where the noise enters. */
const NOISE = { local: 'σd', central: 'σf' };
const CAPTIONS = {
  local: 'Each subject adds noise to their own report',
  central: 'The analyst adds noise once, to the mean of the reports',
};
const LABELS_ABOVE = 'abdfvc';

function arrow([from, to]: string, noise: boolean): object {
  const [[, , , x0, y0], [, , , x1, y1]] = [NODES[from], NODES[to]];
  const angle = Math.atan2(y1 - y0, x1 - x0);
  const [dx, dy] = [Math.cos(angle) * (RADIUS + 9), Math.sin(angle) * (RADIUS + 9)];
  const colour = noise ? '#d1495b' : '#555';
  // A triangle points up at angle 0.
  return { x: x0, y: y0, x2: x1 - dx, y2: y1 - dy, angle: 90 + (angle * 180) / Math.PI, colour };
}

/** An SVG diagram of who knows and decides what. */
export async function plotGame(options: Pick<GameOptions, 'trust'>): Promise<string> {
  checkOptions('plotGame', options, ['trust']);
  const trust = checkChoice('trust', options.trust, ['local', 'central']);
  const edges = { values: [...EDGES.map((edge) => arrow(edge, false)), arrow(NOISE[trust], true)] };
  const nodes = {
    values: Object.entries(NODES).map(([name, [meaning, owner, shape, x, y]]) => {
      const labelY = y + (LABELS_ABOVE.includes(name) ? -1 : 1) * (RADIUS + 11);
      return { name, meaning, owner, shape, x, y, labelY };
    }),
  };
  const pixels = (field: string) => ({ field, type: 'quantitative', scale: null }) as const;
  const literal = (field: string) => ({ field, type: 'nominal', scale: null }) as const;
  const [x, y] = [pixels('x'), pixels('y')];

  return renderSvg({
    title: { text: `The participation game under ${trust} trust`, subtitle: CAPTIONS[trust] },
    width: WIDTH,
    height: HEIGHT,
    background: 'white',
    config: { view: { stroke: null }, axis: { disable: true } },
    layer: [
      {
        data: edges,
        mark: { type: 'rule', strokeWidth: 1.5 },
        encoding: { x, y, x2: { field: 'x2' }, y2: { field: 'y2' }, color: literal('colour') },
      },
      {
        data: edges,
        mark: { type: 'point', shape: 'triangle', filled: true, size: 110, opacity: 1 },
        encoding: {
          x: pixels('x2'),
          y: pixels('y2'),
          angle: pixels('angle'),
          color: literal('colour'),
        },
      },
      {
        data: nodes,
        mark: { type: 'point', size: (2 * RADIUS) ** 2, stroke: '#333', opacity: 1 },
        encoding: {
          x,
          y,
          shape: literal('shape'),
          fill: {
            field: 'owner',
            title: null,
            scale: {
              domain: ['chance', 'subject', 'analyst', 'designer'],
              range: ['#eeeeee', '#a6cee3', '#b2df8a', '#fdbf6f'],
            },
          },
        },
      },
      {
        data: nodes,
        mark: { type: 'text', fontSize: 15 },
        encoding: { x, y, text: { field: 'name' } },
      },
      {
        data: nodes,
        mark: 'text',
        encoding: { x, y: pixels('labelY'), text: { field: 'meaning' } },
      },
    ],
  });
}
