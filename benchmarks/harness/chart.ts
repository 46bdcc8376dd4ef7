import { renderSvg } from '../../lib/base/charts';
import type { Row } from './contest';
import { threeDigits } from './table';

/** One panel a workload, each with its own scale. */
export function chart(title: string, hardware: string, rows: readonly Row[]): Promise<string> {
  const values = rows.flatMap(({ workload, contestant, medianMillis }) =>
    medianMillis === undefined
      ? []
      : { workload, contestant, medianMillis, label: `${threeDigits(medianMillis)} ms` },
  );
  return renderSvg({
    title: {
      text: title,
      subtitle: `Median time; shorter is faster. ${hardware}`,
      anchor: 'start',
    },
    background: 'white',
    data: { values },
    facet: {
      field: 'workload',
      sort: null,
      title: null,
      header: { labelFontSize: 13, labelFontWeight: 'bold', labelAnchor: 'start' },
    },
    columns: 2,
    spacing: 40,
    resolve: { scale: { x: 'independent' } },
    config: { view: { stroke: null } },
    spec: {
      width: 240,
      encoding: {
        y: {
          field: 'contestant',
          type: 'nominal',
          sort: null,
          title: null,
          axis: { ticks: false, domain: false, labelPadding: 6 },
        },
        x: { field: 'medianMillis', type: 'quantitative', axis: null },
      },
      layer: [
        {
          mark: 'bar',
          encoding: {
            color: {
              condition: {
                test: { field: 'contestant', equal: rows[0].contestant },
                value: '#1f6feb',
              },
              value: '#b8c0c8',
            },
          },
        },
        { mark: { type: 'text', align: 'left', dx: 4 }, encoding: { text: { field: 'label' } } },
      ],
    },
  });
}
