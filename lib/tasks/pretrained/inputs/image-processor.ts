// A model's preprocessor_config.json. What it leaves out is the default of the class that it names.
import { existsSync } from 'node:fs';
import { join } from 'node:path';
import { z } from 'zod';
import { UnsupportedModelError, describe } from '../../../base/errors';
import { type Picture, type Span, resample } from './resample';
import { type Settings, readSettings } from './settings';

const side = z.int().min(1).max(4096);
const box = z.union([
  z.strictObject({ height: side, width: side }),
  z.tuple([side, side]).transform(([height, width]) => ({ height, width })),
  side.transform((length) => ({ height: length, width: length })),
]);
const channels = (value: z.ZodNumber): z.ZodType<number[]> =>
  z.union([z.array(value).length(3), value.transform((all) => [all, all, all])]);

const SETTINGS = z.object({
  do_resize: z.boolean(),
  size: z.union([box, z.strictObject({ shortest_edge: side })]),
  resample: z.int().min(0).max(5),
  do_center_crop: z.boolean(),
  crop_size: box,
  do_rescale: z.boolean(),
  rescale_factor: z.number().positive(),
  do_normalize: z.boolean(),
  image_mean: channels(z.number()),
  image_std: channels(z.number().positive()),
});

const VIT = {
  do_resize: true,
  size: 224,
  resample: 2,
  do_center_crop: false,
  crop_size: 224,
  do_rescale: true,
  rescale_factor: 1 / 255,
  do_normalize: true,
  image_mean: 0.5,
  image_std: 0.5,
  default_to_square: true,
};
const CLIP = {
  ...VIT,
  resample: 3,
  do_center_crop: true,
  image_mean: [0.48145466, 0.4578275, 0.40821073],
  image_std: [0.26862954, 0.26130258, 0.27577711],
  default_to_square: false,
};
const CLASSES = new Map<unknown, Settings>([
  ['ViT', VIT],
  ['DeiT', { ...VIT, size: 256, resample: 3, do_center_crop: true }],
  ['Bit', CLIP],
  ['CLIP', CLIP],
]);
const BY_MODEL_TYPE = new Map<unknown, string>([
  ['vit', 'ViT'],
  ['dinov2', 'Bit'],
]);
/** They change no pixel here. */
const INERT =
  /^(_.*|.*_type|processor_class|do_convert_rgb|default_to_square|data_format|return_tensors|device|disable_grouping|transformers_version)$/;

/** transformers writes null for what is not set. */
function withoutNulls(settings: Settings): Settings {
  const entries = Object.entries(settings).filter(([, value]) => value !== null);
  return Object.fromEntries(
    entries.map(([name, value]) => [
      name,
      typeof value === 'object' && !Array.isArray(value) ? withoutNulls(value as Settings) : value,
    ]),
  );
}

function settingsIn(folder: string): z.infer<typeof SETTINGS> {
  const path = join(folder, 'preprocessor_config.json');
  if (!existsSync(path)) {
    throw new UnsupportedModelError(
      `${folder} has no preprocessor_config.json, which says how its images are prepared. Copy the one of the model that it was made from.`,
    );
  }
  const given = withoutNulls(readSettings(folder, 'preprocessor_config.json'));
  function refuse(name: string, remedy = 'Choose a model without it.'): never {
    throw new UnsupportedModelError(
      `${path} has ${name} = ${describe(given[name])}, which is not implemented. ${remedy}`,
    );
  }
  const field =
    !given.image_processor_type && given.feature_extractor_type
      ? 'feature_extractor_type'
      : 'image_processor_type';
  const kind = given[field]
    ? String(given[field]).replace(/(ImageProcessor|FeatureExtractor)(Fast|Pil)?$/, '')
    : BY_MODEL_TYPE.get(readSettings(folder, 'config.json').model_type);
  const defaults =
    CLASSES.get(kind) ?? refuse(field, `The processors of ${[...CLASSES.keys()].join(', ')} are.`);
  for (const [name, value] of Object.entries(given)) {
    if (!Object.hasOwn(SETTINGS.shape, name) && !INERT.test(name) && value !== false) refuse(name);
  }
  const all = { ...defaults, ...given };
  if (typeof all.size === 'number' && !all.default_to_square)
    all.size = { shortest_edge: all.size };
  const { data, error } = SETTINGS.safeParse(all);
  if (error) refuse(String(error.issues[0].path[0]));
  if (!data.do_center_crop && !(data.do_resize && 'height' in data.size)) {
    refuse(
      data.do_resize ? 'size' : 'do_resize',
      'All images must come out at one size: give a height and a width, or a centre crop.',
    );
  }
  return data;
}

/** Prepares images as the processor in a model's folder does. */
export class ImageProcessor {
  /** Of each image that comes out. */
  readonly shape: [height: number, width: number, channels: 3];
  readonly settings: z.infer<typeof SETTINGS>;
  /** What each byte becomes, for each channel in turn. */
  private readonly levels: Float32Array;

  constructor(folder: string) {
    const settings = (this.settings = settingsIn(folder));
    const { size, crop_size: crop } = settings;
    const { height, width } = !settings.do_center_crop && 'height' in size ? size : crop;
    this.shape = [height, width, 3];
    this.levels = new Float32Array(3 * 256).map((_, i) => {
      const value = Math.fround((i % 256) * (settings.do_rescale ? settings.rescale_factor : 1));
      const [mean, std] = [settings.image_mean, settings.image_std].map((all) =>
        Math.fround(all[i >> 8]),
      );
      return settings.do_normalize ? Math.fround(value - mean) / std : value;
    });
  }

  /** Writes an image's values to the start of `values`, channels last. */
  write(picture: Picture, values: Float32Array): void {
    const [down, across] = this.resized(picture).map((size, axis): Span => ({
      size,
      start: Math.floor((size - this.shape[axis]) / 2),
      count: this.shape[axis],
    }));
    const { pixels } = resample(picture, across, down, this.settings.resample);
    const { levels } = this;
    for (let i = 0; i < pixels.length; i += 3) {
      values[i] = levels[pixels[i]];
      values[i + 1] = levels[256 + pixels[i + 1]];
      values[i + 2] = levels[512 + pixels[i + 2]];
    }
  }

  private resized({ height, width }: Picture): number[] {
    const { size, do_resize: resizes } = this.settings;
    if (!resizes) return [height, width];
    if ('height' in size) return [size.height, size.width];
    return [height, width].map((length) =>
      Math.floor((size.shortest_edge * length) / Math.min(height, width)),
    );
  }
}
