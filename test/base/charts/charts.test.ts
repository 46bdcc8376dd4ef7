import { renderInChild } from './render';

test('draws one bar for each row, and escapes text', () => {
  const [svg] = renderInChild({
    title: 'a < b',
    data: { values: [1, 2, 3].map((n) => ({ name: `row ${n}`, n })) },
    mark: 'bar',
    encoding: { x: { field: 'name', type: 'nominal' }, y: { field: 'n', type: 'quantitative' } },
  });
  expect(svg).toMatch(/^<svg [^>]*xmlns="http:\/\/www.w3.org\/2000\/svg"/);
  expect(svg.match(/aria-roledescription="bar"/g)).toHaveLength(3);
  expect(svg).toContain('>a &lt; b<');
});
