// As a user's import does, this makes `tensorflow` the backend.
module.require(process.env.TFJS_NODE);

// Tests that are declared for each of the CPU backends run on this one instead.
const { each } = describe;
describe.each = (table, ...rest) =>
  each(Array.isArray(table) && table[0] === 'native' ? ['tensorflow'] : table, ...rest);
