export { DownloadError } from './files/resolve';
export { fineTune, type FineTuneOptions } from './fine-tune';
export type { GenerateOptions, Prompt } from './generate';
export type { Row } from './inputs';
export { loadPretrained, type LoadOptions } from './load';
export type { PretrainedModel } from './model';
export type { Prediction } from './predict';
