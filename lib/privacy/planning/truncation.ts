import { type DpProcess, processFromJSON } from '../accounting';

/**
 * A truncated step is priced for one dataset size, and the plan kept whichever of N and N + 1 was
 * worse for the whole run. For a part of the run, or with other runs, the other may be worse. This
 * gives `process` at each of `sizes`, by default all within 1 of a size that it names. A process
 * with no truncation is returned alone.
 */
export function atNearbySizes(process: DpProcess, sizes?: number[]): DpProcess[] {
  const named = new Set<number>();
  const text = JSON.stringify(process, (field, value: unknown) => {
    if (field === 'datasetSize') named.add(value as number);
    return value;
  });
  if (named.size === 0) return [process];
  return [...new Set(sizes ?? [...named].flatMap((size) => [size - 1, size, size + 1]))]
    .filter((size) => size > 0)
    .map((size) =>
      processFromJSON(JSON.parse(text, (field, value) => (field === 'datasetSize' ? size : value))),
    );
}
