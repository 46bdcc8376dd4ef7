import type { DpProcess, Settings } from '../../privacy/accounting';
import type { Chart } from '../../base/charts';

const [BLUE, ORANGE, GREY] = ['#0072b2', '#d55e00', '#888888'];
const FRAME = {
  width: 680,
  height: 240,
  config: { axis: { labelFontSize: 12, titleFontSize: 13, gridColor: '#eceff3' } },
};
const POINTS = 60;

/** The least δ at each ε, a little past the reported pair. */
export function privacyCurve(
  process: DpProcess,
  settings: Settings,
  reported: { epsilon: number; delta: number },
): Chart {
  const { epsilon, delta } = reported;
  const values = Array.from({ length: POINTS + 1 }, (_, i) => (i / POINTS) * (1.25 * epsilon || 1))
    .map((at) => ({ epsilon: at, delta: process.deltaAt(at, settings) }))
    .filter((point) => point.delta >= delta / 1e4);
  return {
    ...FRAME,
    encoding: {
      x: { field: 'epsilon', type: 'quantitative', title: 'ε', axis: { tickCount: 8 } },
      y: {
        field: 'delta',
        type: 'quantitative',
        title: 'δ',
        scale: { type: 'log' },
        axis: { format: '.0e', tickCount: 5 },
      },
    },
    layer: [
      { data: { values }, mark: { type: 'line', color: BLUE, aria: false } },
      {
        data: { values: [{ epsilon, delta }] },
        mark: { type: 'point', color: ORANGE, filled: true, size: 90, opacity: 1 },
      },
    ],
  };
}

/** The most members that any test finds, at each rate of false alarms. */
export function attackCurve(process: DpProcess, settings: Settings): Chart {
  // Denser near 0, where the curve is steep.
  const values = Array.from({ length: POINTS + 1 }, (_, i) => (i / POINTS) ** 3).map((alarms) => ({
    alarms,
    found: 1 - process.betaAt(alarms, settings),
  }));
  const share = { type: 'quantitative', axis: { format: '%', tickCount: 5 } } as const;
  return {
    ...FRAME,
    data: { values },
    encoding: {
      x: { ...share, field: 'alarms', title: 'Wrongly flagged, of those not in the data' },
    },
    layer: [
      {
        mark: { type: 'line', color: BLUE, aria: false },
        encoding: { y: { ...share, field: 'found', title: 'Found, of those in the data' } },
      },
      {
        mark: { type: 'line', color: GREY, strokeDash: [4, 4], aria: false },
        encoding: { y: { ...share, field: 'alarms', title: 'Found, of those in the data' } },
      },
    ],
  };
}
