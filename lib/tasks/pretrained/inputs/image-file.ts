import { constants } from 'node:fs';
import { open } from 'node:fs/promises';
import { createRequire } from 'node:module';
import type Sharp from 'sharp';
import { InstallationError } from '../../../base/errors';
import { Misfit } from './misfits';
import type { Picture } from './resample';

const LIMITS = { bytes: 2 ** 26, pixels: 2 ** 26, side: 2 ** 16 };
/** PNG and JPEG. No other decoder of libvips ever sees a file: some of them follow links. */
const SIGNATURES = [Buffer.from('89504e470d0a1a0a', 'hex'), Buffer.from('ffd8ff', 'hex')];

let loaded: typeof Sharp | undefined;

export function loadSharp(): typeof Sharp {
  try {
    return (loaded ??= createRequire(__filename)('sharp'));
  } catch (cause) {
    throw new InstallationError(
      'Images are read with the package sharp, which could not be loaded. Run: npm install sharp',
      { cause },
    );
  }
}

function checkSize(bytes: number): void {
  if (bytes > LIMITS.bytes) throw new Misfit('image', `it has over ${LIMITS.bytes} bytes`);
}

/** The contents of an image, given as those or as a path. */
export async function imageBytes(image: string | Uint8Array): Promise<Uint8Array> {
  if (typeof image !== 'string') return (checkSize(image.length), image);
  // Opening a pipe would otherwise wait for its writer.
  const file = await open(image, constants.O_RDONLY | constants.O_NONBLOCK).catch(({ code }) => {
    throw new Misfit('image', `it must be the path of a file, which a URL is not (${code})`);
  });
  try {
    const stats = await file.stat();
    if (!stats.isFile()) throw new Misfit('image', 'it is not a file');
    checkSize(stats.size);
    return await file.readFile();
  } finally {
    await file.close();
  }
}

/** As Pillow mixes inks, with no colour profile. */
function fromInks(inks: Uint8Array): Uint8Array {
  const pixels = new Uint8Array((inks.length / 4) * 3);
  for (let from = 0, to = 0; from < inks.length; from += 4) {
    const light = 255 - inks[from + 3];
    for (let c = 0; c < 3; c++) pixels[to++] = light - Math.round((inks[from + c] * light) / 255);
  }
  return pixels;
}

/** Upright and in RGB, as transformers' `load_image` gives it: alpha and profiles are dropped. */
export async function decodeImage(bytes: Uint8Array): Promise<Picture> {
  const sharp = loadSharp();
  if (!SIGNATURES.some((start) => start.equals(bytes.subarray(0, start.length)))) {
    throw new Misfit('image', 'it is neither PNG nor JPEG');
  }
  try {
    const image = sharp(bytes, {
      limitInputPixels: LIMITS.pixels,
      failOn: 'error',
      ignoreIcc: true,
    });
    const { space, width = 0, height = 0 } = await image.metadata();
    if (Math.max(width, height) > LIMITS.side)
      throw new Error(`a side is over ${LIMITS.side} pixels`);
    if (space === 'cmyk') image.pipelineColourspace('cmyk').toColourspace('cmyk');
    else image.removeAlpha().toColourspace('srgb');
    const { data, info } = await image.rotate().raw().toBuffer({ resolveWithObject: true });
    return {
      pixels: space === 'cmyk' ? fromInks(data) : data,
      width: info.width,
      height: info.height,
    };
  } catch (error) {
    throw new Misfit('image', (error as Error).message.split('\n')[0]);
  }
}
