export { fillGaussian, fillGaussianFrom, fillUniform } from './fill';
export {
  checkKey,
  copyKeyWords,
  exportKey,
  foldIn,
  importKey,
  indexKey,
  key,
  keyOrSecret,
  purposeKey,
  split,
} from './key';
export type { ExportedKey, Key } from './key';
export { RandomStream } from './stream';
