const plainOnly = 'It is declared only for the backend named cpu.';
const shortcut =
  'It expects the input back, as the plain backend skips any 1×1 pool that keeps the shape, though this one strides over padding.';

/** Tests that the plain backend passes and the native one does not, each with the reason. */
export default {
  'Switching cpu backends Move data from cpu1 to cpu2 backend': plainOnly,
  'Switching cpu backends can execute op with data from mixed backends': plainOnly,
  'pool max x=[2,2,3] f=[1,1] s=2 p=1 fractional outputs default rounding': shortcut,
  'pool avg x=[2,2,3] f=[1,1] s=2 p=1 fractional outputs default rounding': shortcut,
  'avgPool gradient x=[3,3,1] f=[3,3] s=1 p=explicit':
    'It expects a gradient that counts the padding, which the average itself leaves out. Ours matches finite differences.',
};
