// As a user's import does, this makes `tensorflow` the backend.
const tf = module.require(process.env.TFJS_NODE);

// The binding makes its arrays outside jest's sandbox, where TensorFlow.js's instanceof fails.
const backend = tf.backend();
const readSync = backend.readSync.bind(backend);
backend.readSync = (dataId) => {
  const values = readSync(dataId);
  if (!ArrayBuffer.isView(values)) return values;
  return new globalThis[values.constructor.name](values.buffer, values.byteOffset, values.length);
};

// Tests that are declared for each of the CPU backends run on this one instead.
const { each } = describe;
describe.each = (table, ...rest) =>
  each(Array.isArray(table) && table[0] === 'native' ? ['tensorflow'] : table, ...rest);
