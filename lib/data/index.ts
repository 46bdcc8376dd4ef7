export { type CsvOptions, openCsv } from './csv';
export { draftSchema, type DraftOptions } from './draft';
export { type Misfits, unscale, widen } from './encoding';
export type { IdMatching } from './ids';
export { featureCount, inputsOf, labelOf, parseSchema, type Schema } from './schema';
export { loadTable, rowCoder, type Table } from './table';
