/** The largest inputs that are read. A stored cell takes 4 bytes, so a table stays within 1 GB. */
export const LIMITS = {
  fileBytes: 4 * 2 ** 30,
  rowBytes: 2 ** 20,
  rows: 10_000_000,
  cells: 250_000_000,
  columns: 1000,
  features: 10_000,
} as const;
