/** Stands in for `node:util` in the bundle for browsers. */
export function inspect(value: unknown, { maxStringLength }: { maxStringLength: number }): string {
  if (typeof value === 'string') return `'${value.slice(0, maxStringLength)}'`;
  if (Array.isArray(value)) return `a list of ${value.length}`;
  return Object(value) === value ? `a value of type ${typeof value}` : String(value);
}
