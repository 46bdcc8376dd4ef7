import { type DpProcess, checkProcess } from '../../privacy/accounting/process';
import { type Chart, renderSvg } from '../../base/charts';
import { ConfigurationError, describe } from '../../base/errors';
import { Estimate } from './one-run';
import { Roc } from './roc';

// From the Okabe-Ito palette, which stays distinct with colour blindness.
const [BLUE, ORANGE, GREEN, GREY] = ['#0072b2', '#d55e00', '#009e73', '#888888'];

const MAX_BINS = 60;
const MAX_POINTS = 1000;

/** Denser near 0, where the curves are steep. */
const ALPHAS = Array.from({ length: 61 }, (_, i) => (i / 60) ** 3);

function checkEstimate(owner: string, value: unknown): void {
  if (value instanceof Estimate) return;
  throw new ConfigurationError(`${owner} needs the result of oneRun(), got ${describe(value)}.`);
}

/** The bins are counted here, so the chart's size does not grow with the number of canaries. */
export function scoresChart(estimate: Estimate): Chart {
  const { inScores, outScores } = estimate;
  const all = new Float64Array(inScores.length + outScores.length);
  all.set(inScores);
  all.set(outScores, inScores.length);
  all.sort();
  // Losses have long tails, which would squeeze everything else into a few bins.
  const tail = Math.floor(all.length / 200);
  const [least, most] = [all[tail], all[all.length - 1 - tail]];
  const bins = Math.min(MAX_BINS, Math.ceil(1.5 * Math.sqrt(all.length)));
  const width = (most - least || Math.abs(least) || 1) / bins;

  const sides = [
    { side: `in (${inScores.length})`, scores: inScores },
    { side: `out (${outScores.length})`, scores: outScores },
  ];
  const values = sides.flatMap(({ side, scores }) => {
    const counts = new Array<number>(bins).fill(0);
    for (const score of scores) {
      counts[Math.max(0, Math.min(bins - 1, Math.floor((score - least) / width)))]++;
    }
    return counts.map((count, bin) => ({
      side,
      from: least + bin * width,
      to: least + (bin + 1) * width,
      share: count / scores.length,
    }));
  });
  const ends = tail > 0 ? '; the end bins include the outermost 0.5% of scores' : '';
  return {
    title: {
      text: 'Canary scores',
      subtitle: `Attack AUC ${estimate.attackAuc().toFixed(3)}${ends}`,
    },
    width: 480,
    height: 300,
    data: { values },
    mark: { type: 'rect', opacity: 0.55 },
    encoding: {
      x: {
        field: 'from',
        type: 'quantitative',
        title: 'Score (higher means more likely trained on)',
        scale: { zero: false, nice: false },
        axis: { grid: false, tickCount: 8 },
      },
      x2: { field: 'to' },
      y: { field: 'share', type: 'quantitative', title: 'Share of side', axis: { format: '%' } },
      y2: { datum: 0 },
      color: { field: 'side', type: 'nominal', title: null, scale: { range: [ORANGE, BLUE] } },
    },
  };
}

function pointsOf(curve: Pick<Estimate, 'betaAt'>): number[][] {
  // β only falls, and each value may cost a pass over a large grid: stop asking once it cannot show.
  let beta = 1;
  return ALPHAS.map((alpha) => {
    beta = beta < 1e-4 ? 0 : curve.betaAt(alpha);
    return [alpha, 1 - beta];
  });
}

export function tradeOffChart(estimate: Estimate, process?: DpProcess): Chart {
  const { ins, outs } = new Roc(estimate.inScores, estimate.outScores);
  const count = Math.min(MAX_POINTS, ins.length);
  const attack = Array.from({ length: count }, (_, i) => {
    const k = Math.round((i * (ins.length - 1)) / (count - 1));
    return [outs[k] / outs.at(-1)!, ins[k] / ins.at(-1)!];
  });
  const audited = `Audited μ = ${estimate.gdp().mu.toFixed(2)}`;
  const curves = [
    ...(process ? [{ name: "Accountant's limit", color: BLUE, points: pointsOf(process) }] : []),
    { name: 'This attack', color: ORANGE, points: attack },
    { name: audited, color: GREEN, points: pointsOf(estimate) },
    { name: 'Guessing', color: GREY, points: [0, 1].map((rate) => [rate, rate]) },
  ];
  const rate = { type: 'quantitative' as const, scale: { domain: [0, 1], padding: 6 } };
  return {
    title: 'Membership inference on the canaries',
    width: 360,
    height: 360,
    data: {
      values: curves.flatMap(({ name, points }) =>
        points.map(([fpr, tpr], order) => ({ name, order, fpr, tpr })),
      ),
    },
    mark: { type: 'line', strokeWidth: 2 },
    encoding: {
      x: { field: 'fpr', title: 'False positive rate', ...rate },
      y: { field: 'tpr', title: 'True positive rate', ...rate },
      order: { field: 'order', type: 'quantitative' },
      color: {
        field: 'name',
        type: 'nominal',
        title: null,
        scale: { domain: curves.map(({ name }) => name), range: curves.map(({ color }) => color) },
      },
    },
  };
}

/** The histograms of the "in" and "out" scores, as an SVG document. */
export async function plotScores(estimate: Estimate): Promise<string> {
  checkEstimate('plotScores', estimate);
  return renderSvg(scoresChart(estimate));
}

/** The attack's ROC curve, under the limit that `process` sets on any attack, as an SVG document. */
export async function plotTradeOff(estimate: Estimate, process?: DpProcess): Promise<string> {
  checkEstimate('plotTradeOff', estimate);
  if (process !== undefined) checkProcess('plotTradeOff', process);
  return renderSvg(tradeOffChart(estimate, process));
}
