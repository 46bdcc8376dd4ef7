export { type CsvOptions, openCsv } from '../../base/csv/reader';
export { draftSchema, type DraftOptions } from './draft';
export { type Misfits, unscale, widen } from './encoding';
export type { IdMatching } from '../../base/csv/ids';
export { featureCount, inputsOf, labelOf, parseSchema, type Schema } from './schema';
export { loadTable, rowCoder, type Table } from './table';
