/** Every differentiable operation, over its axes and modes: a function, and its arguments' shapes. */
import * as tf from '@tensorflow/tfjs';

const ints = (values) => tf.tensor(values, undefined, 'int32');
const grid = (...lists) =>
  lists.reduce((all, list) => all.flatMap((row) => list.map((item) => [...row, item])), [[]]);
const over = (lists, make) => grid(...lists).map((settings) => make(...settings));
const each = (names, make) =>
  Object.fromEntries(names.split(/\s+/).map((name) => [name, make(opNamed(name))]));
export const opNamed = (name) => name.split('.').reduce((space, key) => space[key], tf);

const positive = (x) => tf.add(tf.abs(x), 0.5);
const BOTH = [false, true];
const BOX = [2, 3, 2];
const IMAGE = [1, 5, 4, 2];
const VOLUME = [1, 3, 4, 3, 1];
// prettier-ignore
const [AXES, BROADCASTS, EXPLICIT] = [
  [undefined, 0, 1, -1, -3, [0, 2], [2, 0], [-1, 1]],
  [[[2, 3], [2, 3]], [[2, 3], [3]], [[], [3]], [[2, 1, 2], [3, 1]]],
  [[0, 0], [1, 2], [0, 1], [0, 0]],
];
/** Stride, padding, dilation and rounding mode. */
// prettier-ignore
const SLIDES = [
  [1, 'valid', 1], [2, 'same', 1], [[2, 1], 'valid', 1], [1, 'same', 2], [1, 'valid', [2, 1]],
  [1, 1, 2], [2, 1, 1, 'ceil'], [3, 1, 1, 'round'], [2, EXPLICIT, 1],
];
const UNDILATED = SLIDES.filter(([, , dilation]) => dilation === 1);
const ACTIVATIONS = ['linear', 'relu', 'relu6', 'elu', 'sigmoid', 'leakyrelu', 'prelu'];
const channelsFirst = (pad) => (Array.isArray(pad) ? [pad[0], pad[3], pad[1], pad[2]] : pad);
const { NONE, MEAN, SUM, SUM_BY_NONZERO_WEIGHTS } = tf.Reduction;
const complex = (x) => [tf.real(x), tf.imag(x)];

// prettier-ignore
export const CASES = {
  ...each(
    `abs acos asin asinh atan atanh ceil clone cos cosh elu erf exp expm1 floor log1p logSigmoid neg onesLike
     reciprocal relu round selu sigmoid sign sin sinh softplus square squeeze tan tanh zerosLike isFinite isInf isNaN`,
    (op) => [[(x) => op(x), [[2, 1, 3]]]],
  ),
  ...each('log sqrt rsqrt', (op) => [[(x) => op(positive(x)), [[4]]]]),
  acosh: [[(x) => tf.acosh(x.abs().add(1)), [[4]]]],
  relu6: [[(x) => tf.relu6(x.mul(9)), [[8]]]],
  leakyRelu: [[(x) => tf.leakyRelu(x, 0.3), [[4]]]],
  step: [[(x) => tf.step(x, 0.3).mul(x), [[4]]]],
  clipByValue: [[(x) => tf.clipByValue(x, -0.5, 0.5), [[6]]]],
  cast: ['float32', 'int32', 'bool', 'complex64'].map((dtype) => [(x) => x.mul(3).cast(dtype).toFloat().mul(x), [[4]]]),
  ensureShape: [[(x) => tf.ensureShape(x, [null]), [[2]]]],

  ...each('add sub mul div divNoNan maximum minimum squaredDifference atan2 prelu', (op) =>
    BROADCASTS.map((shapes) => [(a, b) => op(a, b), shapes])),
  pow: [
    ...BROADCASTS.map((shapes) => [(a, b) => tf.pow(positive(a), b), shapes]),
    ...[0, 1, 2, 3, 4, -1, [0, 1, 2]].map((power) => [(x) => tf.pow(x, power), [[3]]]),
  ],
  ...each('mod floorDiv', (op) => BROADCASTS.map((shapes) => [(a, b) => op(a.mul(2.9), b.mul(0.1).add(b.sign())), shapes])),
  ...each('equal notEqual less lessEqual greater greaterEqual', (op) => [[(a, b) => op(a, b).toFloat().mul(a), [[2, 3], [3]]]]),
  ...each('logicalAnd logicalOr logicalXor', (op) => [[(a, b) => op(a.less(0), b.less(0).logicalNot()).toFloat().mul(a), [[4], [4]]]]),
  addN: [[(a, b) => tf.addN([a, b, a]), [[3], [3]]]],
  where: BROADCASTS.map((shapes) => [(a, b) => tf.where(a.less(0), a, b), shapes]),
  movingAverage: [[(a, b) => tf.movingAverage(a, b, 0.9, 2), [[3], [3]]]],

  ...each('sum mean prod max min logSumExp', (op) => AXES.map((axis, i) => [(x) => op(x, axis, i % 2 === 1), [BOX]])),
  moments: AXES.map((axis, i) => [(x) => tf.moments(x, axis, i % 2 === 0), [BOX]]),
  ...each('argMax argMin', (op) => [[(x) => op(x, 1).toFloat().mul(x.sum(1)), [BOX]]]),
  ...each('all any', (op) => [[(x) => op(x.less(0), 1).toFloat().mul(x.sum(1)), [BOX]]]),
  norm: over([[1, 'euclidean', Infinity, -Infinity], [undefined, -1, [0, 1]]], (order, axis) => [(x) => tf.norm(x, order, axis), [[3, 2]]]),
  euclideanNorm: [[(x) => tf.euclideanNorm(x, 1, true), [BOX]]],
  ...each('softmax logSoftmax', (op) => [[3], BOX].map((shape) => [(x) => op(x), [shape]])),
  ...each('cumsum cumprod', (op) => [
    ...over([[0, 1, 2], BOTH, BOTH], (...settings) => [(x) => op(x, ...settings), [[2, 5, 2]]]),
    [(x) => op(x, -2), [BOX], { reference: (x) => op(x, 1) }],
    [(x) => op(x, 0, true), [[1, 3]]],
  ]),
  topk: [
    ...over([[1, 3], [[4], [2, 2, 4]]], (k, shape) => [(x) => tf.topk(x, k), [shape]]),
    [(x) => tf.topk(x, 2, false).values.sum(), [[2, 5]]],
    [(x) => tf.topk(tf.concat([x, tf.range(1, 62)]), 65).values.slice(55), [[6]]],
  ],

  reshape: [[(x) => tf.reshape(x, [3, -1]), [BOX]]],
  expandDims: [0, -1].map((axis) => [(x) => tf.expandDims(x, axis), [[2, 3]]]),
  transpose: [undefined, [1, 2, 0], [2, 0, 1]].map((perm) => [(x) => tf.transpose(x, perm), [BOX]]),
  reverse: [undefined, 1, [0, -1]].map((axis) => [(x) => tf.reverse(x, axis), [BOX]]),
  tile: [[(x) => tf.tile(x.reshape([1, 1, 1, 1, 1, 2, 2]), [2, 2, 1, 2, 1, 1, 1]).transpose([6, 4, 2, 0, 5, 3, 1]).cumsum(3).sin(), [[4]]], [(x) => tf.tile(x, [2, 1, 3]), [BOX]], [(x) => tf.tile(x, [1, 2, 1, 2, 2]), [[2, 1, 1, 2, 1]]]],
  broadcastTo: [[(x) => tf.broadcastTo(x, [2, 2, 2, 3, 2]), [[3, 1]]]],
  slice: [[1], [[0, 1], [2, -1]], [[1, 1, 0], [1, 1, 1]]].map((range) => [(x) => tf.slice(x, ...range), [BOX]]),
  stridedSlice: [
    [[0, 1], [4, 5], [2, 3]], [[3, 4], [0, 0], [-2, -1]], [[-1, 1], [0, -1], [-3, 2], 0, 1], [[1, 0], [2, 5], [1, 1], 0, 0, 0, 0, 1],
    [[0, 1], [0, 4], [1, 2], 0, 0, 1], [[0, 1], [0, 3], [1, 1], 0, 0, 0, 1], [[0, 0], [0, 0], [-1, -2], 3, 3],
  ].map((settings) => [(x) => tf.stridedSlice(x, ...settings), [[4, 5]]]).concat([
    // The plain backend gets this wrong on the way forward.
    [(x) => tf.stridedSlice(x, [1, 0], [2, 5], [1, 2], 0, 0, 0, 0, 1), [[4, 5]], { reference: (x) => x.gather(1).gather([0, 2, 4]) }],
  ]),
  ...each('concat stack', (op) => [0, 1, -1].map((axis) => [(a, b) => op([a, b, a], axis), [[2, 3], [2, 3]]])),
  unstack: over([[0, -1], [[3, 2], [1, 1]]], (axis, shape) => [(x) => tf.unstack(x, axis).at(-1), [shape]]),
  split: [[2, 0], [[1, -1], 1], [1, -1], [[2, 0, 1], -2]].map((how) => [(x) => tf.split(x, ...how), [BOX]]),
  pad: [[(x) => tf.pad(x, [[1, 0], [2, 1]], 3), [[2, 3]]]],
  mirrorPad: over([['reflect', 'symmetric'], [[[1, 2], [2, 0]], [[0, 0], [1, 3]]]], (mode, widths) => [(x) => tf.mirrorPad(x, widths, mode), [[3, 4]]]),
  spaceToBatchND: [[(x) => tf.spaceToBatchND(x, [2, 2], [[1, 0], [0, 2]]), [IMAGE]], [(x) => tf.spaceToBatchND(x, [2], [[0, 1]]), [BOX]]],
  batchToSpaceND: [[(x) => tf.batchToSpaceND(x, [2, 2], [[1, 0], [0, 1]]), [[4, 2, 2, 2]]], [(x) => tf.batchToSpaceND(x, [2], [[0, 1]]), [BOX]]],
  depthToSpace: [[(x) => tf.depthToSpace(x, 2), [[2, 1, 2, 8]]]],
  diag: [[3], [2, 2]].map((shape) => [(x) => tf.diag(x), [shape]]),

  gather: [
    ...over([[0, 1, -1, -2], [1, [1, 0, 1], [[1, 1], [0, 1]]]], (axis, at) => [(x) => tf.gather(x, ints(at), axis), [BOX]]),
    ...[1, 2, -1].map((axis) => [(x) => tf.gather(x, ints([[1, 1, 0], [0, 1, 0]]), axis, 1), [BOX]]),
    [(x) => tf.gather(x, ints([[[1], [0], [1]], [[0], [0], [1]]]), 2, 2), [BOX]],
  ],
  gatherND: [[1, 2], [[1], [0], [1]], [[1, 2], [1, 2]], [[[0, 1, 1]], [[1, 2, 0]]]].map((at) => [(x) => tf.gatherND(x, ints(at)), [BOX]]),
  scatterND: [[[[2], [0], [2]], [3, 2]], [[[1, 1], [2, 0], [1, 1]], [3]], [[2, 0, 2], [3, 2]]].map(([at, shape]) => [(x) => tf.scatterND(ints(at), x, [4, 2]), [shape]]),
  tensorScatterUpdate: [[[[2], [0], [2], [2], [0]], [5, 2]], [[[1, 1], [2, 0]], [2]], [[[3]], [1, 2]]].map(([at, shape]) =>
    [(x, updates) => tf.tensorScatterUpdate(x.add(0), ints(at), updates), [[4, 2], shape]]),
  sparseToDense: [[3], []].map((shape) => [(x, blank) => tf.sparseToDense(ints([[1, 1], [2, 0], [1, 1]]), x, [3, 2], blank), [shape, []]]),
  unsortedSegmentSum: [[2, 0, 2, 2], [-1, 0, 5, 1]].map((ids) => [(x) => tf.unsortedSegmentSum(x, ints(ids), 3), [[4, 2]]]),
  ...each('sparse.sparseSegmentSum sparse.sparseSegmentMean', (op) => [[(x) => op(x, ints([1, 1, 0, 2]), ints([0, 0, 2, 2])), [[3, 2]]]]),
  bincount: [[(x) => tf.bincount(ints([1, 3, 1, 9]), x, 4), [[4]]]],
  denseBincount: [[1, 3, 1, 9], [[1, 1], [0, 9]]].map((bins) => [(x) => tf.denseBincount(ints(bins), x.reshape(ints(bins).shape), 4), [[4]]]),
  oneHot: [[(x) => tf.oneHot(x.argMax(1), 3).toFloat().mul(x), [[2, 3]]]],
  searchSorted: [[(x) => tf.searchSorted([-0.5, 0, 0.5], x).toFloat().mul(x), [[4]]]],

  matMul: over([BOTH, BOTH, [[[], []], [[2], [2]], [[2], []], [[1], [2]]]], (left, right, [a, b]) =>
    [(x, y) => tf.matMul(x, y, left, right), [[...a, ...(left ? [3, 2] : [2, 3])], [...b, ...(right ? [2, 3] : [3, 2])]]]),
  'fused.matMul': [
    ...over([BOTH, BOTH, [[], [2]]], (transposeA, transposeB, batch) =>
      [(a, b, bias) => tf.fused.matMul({ a, b, bias, transposeA, transposeB }), [[...batch, 2, 2], [2, 2], [2]]]),
    ...ACTIVATIONS.map((activation) => [(a, b, preluActivationWeights) => tf.fused.matMul({ a, b, activation, preluActivationWeights }), [[2, 3], [3, 2], [2]]]),
  ],
  dot: [[[3], [3]], [[2, 3], [3]], [[3], [3, 2]]].map((shapes) => [tf.dot, shapes]),
  outerProduct: [[tf.outerProduct, [[2], [3]]]],
  einsum: `ij->ji ijk->j ij-> i,i-> i,j->ij ij,jk->ik ij,kj->ki bij,bjk->bik bij,jk->kbi ij,ij->i ij,ij->ji ijk,kjl->li
    bij,kjl->bikl bhi,bhj->hbij ,i->i`.split(/\s+/).map((equation) => [
    (...terms) => tf.einsum(equation, ...terms),
    equation.split('->')[0].split(',').map((term) => [...term].map((label) => ('jh'.includes(label) ? 3 : 2))),
  ]).concat([
    // The plain backend gets these wrong on the way forward.
    [(a, b) => tf.einsum('ij,k->ik', a, b), [[2, 3], [2]], { reference: (a, b) => tf.outerProduct(a.sum(1), b) }],
    [(a, b) => tf.einsum('ij,jk->k', a, b), [[2, 3], [3, 2]], { reference: (a, b) => tf.matMul(a, b).sum(0) }],
  ]),

  conv1d: [[1, 'valid', 1], [2, 'same', 1], [1, 'same', 3], [1, 'valid', 2]].map(([stride, pad, dilation]) =>
    [(x, f) => tf.conv1d(x, f, stride, pad, 'NWC', dilation), [[2, 7, 2], [3, 2, 2]]]),
  conv2d: SLIDES.flatMap(([stride, pad, dilation, rounding]) => [
    [(x, f) => tf.conv2d(x, f, stride, pad, 'NHWC', dilation, rounding), [IMAGE, [2, 3, 2, 2]]],
    [(x, f) => tf.conv2d(x, f, stride, channelsFirst(pad), 'NCHW', dilation, rounding), [[1, 2, 5, 4], [2, 3, 2, 3]]],
  ]),
  depthwiseConv2d: SLIDES.map(([stride, pad, dilation, rounding]) =>
    [(x, f) => tf.depthwiseConv2d(x, f, stride, pad, 'NHWC', dilation, rounding), [IMAGE, [2, 3, 2, 2]]]),
  separableConv2d: SLIDES.slice(0, 5).map((how) => [(x, f, g) => tf.separableConv2d(x, f, g, ...how), [IMAGE, [2, 2, 2, 2], [1, 1, 4, 2]]]),
  'fused.conv2d': [
    ...SLIDES.map(([strides, pad, dilations, dimRoundingMode]) =>
      [(x, filter, bias) => tf.fused.conv2d({ x, filter, bias, strides, pad, dilations, dimRoundingMode }), [IMAGE, [2, 3, 2, 2], [2]]]),
    [(x, filter, bias) => tf.fused.conv2d({ x, filter, bias, strides: 1, pad: 'same', dataFormat: 'NCHW' }), [[1, 2, 3, 4], [2, 2, 2, 3], [3]]],
    [(x, filter) => tf.fused.conv2d({ x, filter, strides: 1, pad: 'same', dilations: 2, activation: 'elu' }), [[3, 3, 2], [2, 2, 2, 1]]],
  ],
  'fused.depthwiseConv2d': SLIDES.slice(2, 7).map(([strides, pad, dilations, dimRoundingMode]) =>
    [(x, filter, bias) => tf.fused.depthwiseConv2d({ x, filter, bias, strides, pad, dilations, dimRoundingMode }), [IMAGE, [2, 3, 2, 2], [4]]]),
  conv2dTranspose: [[[1, 4, 4, 2], 2, 'same'], [[1, 5, 4, 2], 2, 'valid'], [[1, 2, 2, 2], 1, 'same']].map((how) =>
    [(x, f) => tf.conv2dTranspose(x, f, ...how), [[1, 2, 2, 3], [3, 2, 2, 3]]]),
  conv3d: [[1, 'valid', 1], [2, 'same', 1], [1, 'same', 2], [1, 'valid', [1, 2, 1]]].map(([stride, pad, dilation]) =>
    [(x, f) => tf.conv3d(x, f, stride, pad, 'NDHWC', dilation), [VOLUME, [2, 2, 2, 1, 2]]]),
  conv3dTranspose: [[[1, 4, 2, 4, 2], 2, 'same'], [[1, 3, 2, 3, 2], 1, 'valid']].map((how) =>
    [(x, f) => tf.conv3dTranspose(x, f, ...how), [[1, 2, 1, 2, 1], [2, 2, 2, 2, 1]]]),
  dilation2d: [[1, 'valid', 1], [2, 'same', 1], [1, 'same', 2], [2, 'same', 2]].map((how) =>
    [(x, f) => tf.dilation2d(x.mul(2), f.mul(0.01), ...how), [IMAGE, [2, 2, 2]]]),
  ...each('maxPool avgPool', (op) => UNDILATED.map(([stride, pad, , rounding]) => [(x) => op(x, [3, 3], stride, pad, rounding), [[1, 6, 4, 1]]])),
  ...each('maxPool3d avgPool3d', (op) => [[1, 'valid'], [2, 'same'], [2, 1, 'floor']].map((how) => [(x) => op(x, 2, ...how), [VOLUME]])),
  pool: over([['max', 'avg'], ['valid', 'same'], [1, 2]], (...how) => [(x) => tf.pool(x, 2, ...how), [IMAGE]]),
  maxPoolWithArgmax: ['valid', 'same'].map((pad) => [(x) => tf.maxPoolWithArgmax(x, 2, 2, pad).result, [IMAGE]]),
  localResponseNormalization: [1, 5].map((radius) => [(x) => tf.localResponseNormalization(x, radius, 0.7, 1.3, 0.6), [[1, 2, 4]]]),
  batchNorm: [
    ...[[2], [], [3, 2], BOX].map((shape) => [(x, mean, variance, offset, scale) => tf.batchNorm(x, mean, positive(variance), offset, scale), [BOX, shape, shape, shape, shape]]),
    [(x, mean, variance) => tf.batchNorm(x, mean, positive(variance)), [[3, 2], [2], [2]]],
  ],
  basicLSTMCell: [[(...args) => tf.basicLSTMCell(1, ...args), [[3, 8], [8], [1, 1], [1, 2], [1, 2]]]],
  multiRNNCell: [[(x, c, h) => tf.multiRNNCell([(...all) => [tf.addN(all), all[0].mul(all[2])]], x, [c], [h]).flat(), [[1, 2], [1, 2], [1, 2]]]],

  ...each('image.resizeBilinear image.resizeNearestNeighbor', (op) =>
    over([[[7, 3], [1, 4], [2, 9]], [[false, false], [true, false], [false, true]]], (size, modes) => [(x) => op(x, size, ...modes), [[1, 3, 4, 1]]])),
  'image.flipLeftRight': [[tf.image.flipLeftRight, [IMAGE]]],
  'image.grayscaleToRGB': [[tf.image.grayscaleToRGB, [[2, 2, 1]]]],
  'image.rgbToGrayscale': [[tf.image.rgbToGrayscale, [[2, 2, 3]]]],
  'image.rotateWithOffset': [0, 2, [1, 2, 3]].map((blank) => [(x) => tf.image.rotateWithOffset(x, 0.7, blank), [[1, 4, 3, 3]]]),
  'image.cropAndResize': over([['bilinear', 'nearest'], [[3, 4], [1, 2]]], (method, size) => [
    [(x) => tf.image.cropAndResize(x, [[0, 0, 1, 1], [0.9, -0.2, 0.2, 0.7], [1 / 6, 0.25, 5 / 6, 1]], [1, 0, 1], size, method, 2), [[2, 4, 3, 2]]],
    [(x, box) => tf.image.cropAndResize(x, box.mul(0.1).add([0.12, 0.2, 0.9, 0.83]), [0], size, method), [IMAGE, [1, 4]]],
  ]).flat(),
  'image.transform': over([['bilinear', 'nearest'], ['constant', 'reflect', 'wrap', 'nearest']], (...modes) => [
    (x, change) => tf.image.transform(x, change.mul(0.01).add([[3.31, 0.43, -7.13, -0.21, 2.37, -1.71, 0.02, 0.05]]), ...modes, 0.5, [4, 5]),
    [[1, 3, 3, 2], [1, 8]],
  ]),

  'linalg.bandPart': [[1, 0], [-1, 1]].map((band) => [(x) => tf.linalg.bandPart(x, ...band), [[2, 3, 3]]]),
  'linalg.gramSchmidt': [[(x) => tf.linalg.gramSchmidt(x), [[2, 3]]]],
  'linalg.qr': over([[[3, 2], [2, 2, 2]], BOTH], (shape, full) => [(x) => tf.linalg.qr(x, full), [shape]]),

  ...each('losses.absoluteDifference losses.meanSquaredError losses.hingeLoss', (op) =>
    [NONE, MEAN, SUM, SUM_BY_NONZERO_WEIGHTS].map((how) => [(y, x, weights) => op(y, x, positive(weights), how), [[2, 3], [2, 3], [2, 1]]])),
  'losses.computeWeightedLoss': [[(x, weights) => tf.losses.computeWeightedLoss(x, positive(weights), MEAN), [[2, 3], [3]]]],
  'losses.cosineDistance': [0, -1].map((axis) => [(y, x) => tf.losses.cosineDistance(y, x, axis), [[2, 3], [2, 3]]]),
  'losses.huberLoss': [[(y, x) => tf.losses.huberLoss(y, x, undefined, 0.7), [[6], [6]]]],
  'losses.logLoss': [[(y, x) => tf.losses.logLoss(y, x.sigmoid()), [[4], [4]]]],
  ...each('losses.sigmoidCrossEntropy losses.softmaxCrossEntropy', (op) =>
    over([[0, 0.2], [[2, 3], BOX]], (smoothing, shape) => [(y, x) => op(y.abs(), x, undefined, smoothing), [shape, shape]])),

  complex: [
    [(a, b) => complex(tf.complex(a, b).mul(tf.complex(b, a.square())).add(tf.complex(a, a)).reshape([2, 2])), [[4], [4]]],
    [(a, b) => tf.abs(tf.concat([tf.complex(a, b), tf.complex(b, b).sub(a)])), [[3], [3]]],
  ],
  ...each('fft ifft', (op) => [[4], [2, 3]].map((shape) => [(a, b) => complex(op(tf.complex(a, b))), [shape, shape]])),
  rfft: [undefined, 4, 8].map((length) => [(x) => complex(tf.rfft(x, length)), [[2, 6]]]),
  irfft: [[2, 4], [2]].map((shape) => [(a, b) => tf.irfft(tf.complex(a, b)), [shape, shape]]),
  'signal.frame': BOTH.map((padEnd) => [(x) => tf.signal.frame(x, 3, 2, padEnd), [[8]]]),
  'signal.stft': [[(x) => tf.abs(tf.signal.stft(x, 4, 2)), [[8]]]],
};

const L = tf.layers;
const CONVOLUTION = { filters: 2, kernelSize: 2, activation: 'tanh' };
const FIRST = { dataFormat: 'channelsFirst' };

/** Layers that TensorFlow.js cannot differentiate, each with the shape of an example. */
// prettier-ignore
export const LAYERS = [
  ...over([['same', 'valid'], [{}, FIRST]], (padding, format) => [
    ['conv2d', { ...CONVOLUTION, padding, ...format, dilationRate: 2 }, [3, 4, 3]],
    ['conv2d', { ...CONVOLUTION, padding, ...format, dilationRate: [1, 2], activation: 'relu' }, [3, 4, 3]],
    ['conv3d', { ...CONVOLUTION, padding, ...format, dilationRate: 2 }, [3, 3, 3, 3]],
    ['conv3dTranspose', { ...CONVOLUTION, padding, ...format, strides: 2 }, [2, 1, 2, 2]],
  ]).flat(),
  ['conv1d', { ...CONVOLUTION, dilationRate: 3, padding: 'same' }, [5, 2]],
  ['conv1d', { ...CONVOLUTION, dilationRate: 2 }, [5, 2]],
  ['separableConv2d', { ...CONVOLUTION, dilationRate: 2, depthMultiplier: 2 }, [4, 3, 2]],
  ['depthwiseConv2d', { kernelSize: 2, dilationRate: 2 }, [3, 3, 2]],
  ['convLstm2d', { ...CONVOLUTION, filters: 1, dilationRate: 2, padding: 'same', recurrentActivation: 'sigmoid' }, [2, 3, 3, 1]],
  ['centerCrop', { height: 2, width: 3 }, [4, 6, 1]],
  ['resizing', { height: 3, width: 5 }, [2, 3, 2]],
  ['activation', { activation: 'logSoftmax' }, [3]],
  ['globalMaxPooling2d', {}, [2, 3, 2]],
].map(([name, settings, shape]) => [name, () => L[name](settings), shape]);
