import { execFileSync } from 'node:child_process';
import type { Chart } from '../../../lib/base/charts';

/** `renderSvg` in a child process: Vega is an ES module, which jest's own loader cannot import. */
export function renderInChild(...charts: Chart[]): string[] {
  const script = `
    const { renderSvg } = require(${JSON.stringify(require.resolve('../../../lib/base/charts'))});
    const charts = JSON.parse(require('node:fs').readFileSync(0, 'utf8'));
    Promise.all(charts.map(renderSvg)).then((svgs) => console.log(JSON.stringify(svgs)));`;
  const output = execFileSync(process.execPath, ['--require', 'tsx/cjs', '--eval', script], {
    input: JSON.stringify(charts),
    encoding: 'utf8',
  });
  return JSON.parse(output);
}
