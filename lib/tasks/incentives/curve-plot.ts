import { renderSvg } from '../../base/charts';
import { checkDesign, type DesignOptions, logGrid, optimalNoise } from './optimum';

const POINTS = 120;
/** The curve runs from the optimum over this to the optimum times this. */
const SPAN = 5;

/** An SVG document of the objective against σ, with its optimum marked. */
export async function plotObjective(options: DesignOptions): Promise<string> {
  const { range, outcome, score } = checkDesign('plotObjective', options);
  const best = optimalNoise(options);
  const { objective, subjects, trust, spread = 1 } = options;
  const [sign, title] =
    objective === 'accuracy'
      ? [-1, 'Expected squared error']
      : [1, objective === 'welfare' ? 'Welfare' : 'Objective'];
  const pointAt = (sigma: number): { sigma: number; value: number } => ({
    sigma,
    value: sign * score(outcome(sigma)),
  });
  const ends = [Math.max(range[0], best.sigma / SPAN), Math.min(range[1], best.sigma * SPAN)];
  const curve = logGrid(ends[0], ends[1], POINTS).map(pointAt);
  const short = (value: number): number => Number(value.toPrecision(4));

  return renderSvg({
    title: {
      text: `${title} under ${trust} trust: ${subjects} subjects, spread ${spread}`,
      subtitle: `Best at σ = ${short(best.sigma)}, where ${short(100 * best.shareRate)}% share and ε = ${short(best.epsilon)} at δ = ${best.delta.toExponential()}`,
    },
    width: 480,
    height: 280,
    background: 'white',
    encoding: {
      x: {
        field: 'sigma',
        type: 'quantitative',
        title: 'Noise scale σ',
        scale: { type: 'log', nice: false },
        axis: { format: '~g' },
      },
      y: { field: 'value', type: 'quantitative', title, scale: { zero: false, padding: 12 } },
    },
    layer: [
      { data: { values: curve.filter(({ value }) => Number.isFinite(value)) }, mark: 'line' },
      {
        data: { values: [pointAt(best.sigma)] },
        mark: { type: 'point', filled: true, size: 90, color: '#d1495b', opacity: 1 },
      },
    ],
  });
}
