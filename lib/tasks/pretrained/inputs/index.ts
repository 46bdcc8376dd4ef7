export type { Message } from './chat-template';
export {
  type ImageInputs,
  type ImageSource,
  type Pixels,
  imageData,
  imageInputs,
} from './image-data';
export { ImageProcessor } from './image-processor';
export { type Misfits, noteMisfits } from './misfits';
export type { Label, Prepared, Row, RowOptions, Rows } from './rows';
export { chatIds, chatStops, openingIds, promptIds } from './sequences';
export {
  type Lists,
  type TextColumns,
  classificationData,
  classificationInputs,
  generationData,
} from './text-data';
export { Tokenizer } from './tokenizer';
export { type FolderRow, readImageFolder } from './image-folder';
export { type Columns, type FileRow, readRows } from './row-file';
