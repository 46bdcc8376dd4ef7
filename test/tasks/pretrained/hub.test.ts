import * as fs from 'node:fs';
import { join } from 'node:path';
import { inspect } from 'node:util';
import { openWeights } from '../../../lib/tasks/pretrained/files/open-weights';
import { resolveModel } from '../../../lib/tasks/pretrained/files/resolve';
import { folderWith, safetensors } from './files';
import { etagOf, hashOf, useHub } from './mock-hub';

// Waiting between tries is the only use of this timer.
jest.mock('node:timers/promises', () => ({
  setTimeout: () => new Promise((done) => setTimeout(done, 1)),
}));

const NAME = 'owner/model';
const WEIGHTS = 'model.safetensors';
const tensor = (name, ...values) =>
  safetensors({
    [name]: { dtype: 'F32', shape: [values.length], values: Float32Array.from(values) },
  });
const weights = tensor('w', ...Array(1000).keys());
const MODEL = { 'config.json': '{}', 'tokenizer.json': '[1]', [WEIGHTS]: weights };
const indexOf = (map) => ({ 'model.safetensors.index.json': JSON.stringify({ weight_map: map }) });
const SHARDS = { 'a.safetensors': tensor('a', 1, 2), 'b.safetensors': tensor('b', 3) };
const SHARDED = {
  'config.json': '{}',
  ...indexOf({ b: 'b.safetensors', a: 'a.safetensors' }),
  ...SHARDS,
};

const context = useHub(() => folderWith({}));
let hub, root;
beforeEach(() => {
  ({ hub } = context);
  hub.publish(MODEL);
  root = join(context.home, 'hub/models--owner--model');
});

const blobs = () => fs.readdirSync(join(root, 'blobs'));
const isWeights = ({ file, isBody }) => isBody && file === WEIGHTS;
const failure = (...given) =>
  resolveModel(...given).then(
    () => undefined,
    (error) => error,
  );
const answering =
  (status, headers, matches = () => true) =>
  (request, response) =>
    matches(request) && response.writeHead(status, headers).end();

/** Sends half of the weights, once, and then calls `end`. */
function halfOnce(end) {
  hub.fault = (request, response) => {
    if (!isWeights(request)) return false;
    hub.fault = undefined;
    response.writeHead(200, { 'content-length': weights.length });
    response.write(weights.subarray(0, 2000), () => end(response));
    return true;
  };
}

async function expectWhole(options) {
  const { folder, sha256 } = await resolveModel(NAME, options);
  expect(fs.readFileSync(join(folder, WEIGHTS)).equals(weights)).toBe(true);
  expect(sha256).toBe(hashOf(weights));
}

describe('the cache', () => {
  test("has Python's layout, and only the files that are needed", async () => {
    const modules = [
      { type: 'x.Pooling', path: '1_Pooling' },
      { type: 'x.Dense', path: '2_Dense' },
    ];
    const needed = {
      ...MODEL,
      'modules.json': JSON.stringify(modules),
      '1_Pooling/config.json': '{ }',
    };
    const unneeded = ['pytorch_model.bin', 'modeling.py', 'vocab.txt', '2_Dense/config.json'];
    const commit = hub.publish({
      ...needed,
      ...Object.fromEntries(unneeded.map((name) => [name, 'x'])),
    });
    const folder = join(root, 'snapshots', commit);
    expect(await resolveModel(NAME)).toEqual({
      folder,
      name: NAME,
      commit,
      sha256: hashOf(weights),
    });
    expect(hub.bodies().sort()).toEqual(Object.keys(needed).sort());
    expect(fs.readFileSync(join(root, 'refs/main'), 'utf8')).toBe(commit);
    expect(fs.readlinkSync(join(folder, WEIGHTS))).toBe(`../../blobs/${hashOf(weights)}`);
    // `git hash-object` of '{}'
    expect(blobs()).toContain('9e26dfeeb6e641a33dae4961196235bdb965b21b');
    expect(fs.existsSync(join(root, '.no_exist', commit, 'chat_template.jinja'))).toBe(true);

    hub.requests.length = 0;
    await resolveModel(NAME);
    expect(new Set(hub.requests.map(({ method, file }) => `${method} ${file}`))).toEqual(
      new Set(['HEAD config.json']),
    );
  });

  test('reuses a blob of another commit, and keeps to the commit that it began with', async () => {
    await resolveModel(NAME);
    const commit = hub.publish({ ...MODEL, 'config.json': '{"a":1}' });
    hub.requests.length = 0;
    hub.fault = ({ isBody }) =>
      void (isBody && hub.publish({ ...MODEL, [WEIGHTS]: tensor('w', 1) }));
    expect(await resolveModel(NAME)).toMatchObject({ commit, sha256: hashOf(weights) });
    expect(hub.bodies()).toEqual(['config.json']);
  });

  test.each([
    ['HF_HUB_OFFLINE', () => (process.env.HF_HUB_OFFLINE = 'Yes'), /cache does not hold/],
    ['no connection', () => hub.close(), /connection failed/],
    ['a failing hub', () => (hub.fault = answering(503)), /answered 503/],
  ])('serves what it holds with %s', async (_, cut, message) => {
    const online = await resolveModel(NAME);
    hub.requests.length = 0;
    cut();
    expect(await resolveModel(NAME)).toEqual(online);
    expect(hub.requests.length).toBeLessThanOrEqual(process.env.HF_HUB_OFFLINE ? 0 : 1);
    expect(await failure('owner/other')).toMatchObject({
      code: 'ERR_DOWNLOAD',
      message: expect.stringMatching(message),
    });
  });

  test('refuses a damaged file offline, and mends it online', async () => {
    await resolveModel(NAME);
    fs.writeFileSync(join(root, 'blobs', hashOf(weights)), Buffer.from(weights).fill(1, 3000));
    process.env.HF_HUB_OFFLINE = '1';
    await expect(resolveModel(NAME)).rejects.toThrow('damaged model.safetensors');
    delete process.env.HF_HUB_OFFLINE;
    await expectWhole();
  });

  test('warns where it cannot know the pooling', async () => {
    const commit = hub.publish({ ...MODEL, 'config.json': '{"architectures":["BertModel"]}' });
    await resolveModel(NAME);
    process.env.HF_HUB_OFFLINE = '1';
    const warn = jest.spyOn(process, 'emitWarning').mockImplementation(() => {});
    await resolveModel(NAME);
    expect(warn).not.toHaveBeenCalled();
    fs.rmSync(join(root, '.no_exist', commit, 'modules.json'));
    await resolveModel(NAME);
    expect(warn.mock.calls[0][1].code).toBe('HUSHGRAD_UNKNOWN_POOLING');
    warn.mockRestore();
  });

  test.each([
    [{ HF_HUB_CACHE: '$PLACE/a' }, 'a'],
    [{ HF_HOME: '', XDG_CACHE_HOME: '${PLACE}' }, 'huggingface/hub'],
  ])('lies where %j says', async (variables, place) => {
    Object.assign(process.env, variables, { PLACE: context.home });
    expect((await resolveModel(NAME)).folder).toBe(
      join(context.home, place, 'models--owner--model/snapshots', hub.main),
    );
  });
});

describe('a download', () => {
  const ranges = () => hub.requests.filter(isWeights).map(({ headers }) => headers.range);

  test('goes on after a silence, from where it was', async () => {
    Object.assign(process.env, {
      HF_HUB_DOWNLOAD_TIMEOUT: '0.5',
      HF_HUB_ETAG_TIMEOUT: '1500000000',
    });
    halfOnce(() => {});
    await expectWhole();
    expect(ranges().at(-1)).toBe('bytes=2000-');
  });

  test('goes on after a cut, even if the server starts over', async () => {
    let cut;
    halfOnce((response) => (cut = () => response.destroy()));
    const onProgress = ({ file, bytes }) => {
      if (file !== WEIGHTS || bytes !== 2000) return;
      hub.fault = (request, response) => isWeights(request) && response.end(weights);
      setImmediate(() => cut());
    };
    await expectWhole({ onProgress });
    expect(ranges()).toEqual([undefined, 'bytes=2000-']);
  });

  test('stops at a signal, leaves nothing that looks whole, and is resumed', async () => {
    const controller = new AbortController();
    halfOnce(() => {});
    const onProgress = ({ bytes }) => bytes === 2000 && controller.abort('stop');
    expect(await failure(NAME, { signal: controller.signal, onProgress })).toBe('stop');
    expect(blobs()).toContain(`${hashOf(weights)}.incomplete`);
    expect(blobs()).not.toContain(hashOf(weights));
    expect(fs.existsSync(join(root, 'refs'))).toBe(false);
    await expectWhole();
    expect(ranges()).toEqual([undefined, 'bytes=2000-']);
  });

  test.each([100, weights.length, 9000])(
    'starts afresh after %i wrong bytes were left',
    async (size) => {
      fs.mkdirSync(join(root, 'blobs'), { recursive: true });
      fs.writeFileSync(join(root, 'blobs', `${hashOf(weights)}.incomplete`), Buffer.alloc(size));
      hub.fault = answering(416, {}, ({ headers }) => headers.range === 'bytes=9000-');
      await expectWhole();
    },
  );

  test.each([
    [WEIGHTS, (bytes) => Buffer.from(bytes).fill(1, 3000), /another hash/],
    ['tokenizer.json', () => '[2]', /another hash/],
    [WEIGHTS, (bytes) => bytes.subarray(0, 99), /ended after 99 of/],
    [WEIGHTS, (bytes) => Buffer.concat([bytes, bytes]), /longer than/],
  ])('of a wrong %s is never kept', async (name, spoil, message) => {
    hub.fault = ({ file, isBody, bytes }, response) =>
      isBody && file === name && response.end(spoil(bytes));
    await expect(resolveModel(NAME)).rejects.toThrow(message);
    expect(blobs()).not.toContain(etagOf(name, Buffer.from(MODEL[name])));
    hub.fault = undefined;
    await expectWhole();
  });

  test('is made once by callers at the same time', async () => {
    await Promise.all([expectWhole(), expectWhole(), expectWhole()]);
    expect(hub.bodies().sort()).toEqual(Object.keys(MODEL).sort());
  });

  test('shows the token to the hub alone, and in no error', async () => {
    fs.writeFileSync(join(context.home, 'token'), 'hf_stored\n');
    await resolveModel(NAME);
    const seen = new Set(
      hub.requests.map(({ host, headers }) => `${host} ${headers.authorization}`),
    );
    expect(seen).toEqual(new Set(['hub Bearer hf_stored', 'storage undefined']));
    process.env.HF_TOKEN = 'hf_secret';
    hub.fault = answering(400, { 'x-error-message': 'hf_secret' });
    expect(inspect(await failure('owner/other'))).toMatch(/^(?!.*hf_secret).*answered 400/s);
    expect(hub.requests.at(-1).headers.authorization).toBe('Bearer hf_secret');
    process.env.HF_TOKEN = 'hf_secret\nmore';
    expect(inspect(await failure('owner/other'))).toMatch(/^(?!.*hf_secret).*HF_TOKEN/s);
  });

  test('never takes an etag for a path, or for the contents', async () => {
    const facts = { 'x-repo-commit': hub.main, etag: '"../../../escaped"' };
    hub.fault = ({ method, bytes }, response) =>
      method === 'HEAD' &&
      bytes &&
      response.writeHead(200, { ...facts, 'content-length': bytes.length }).end();
    await expectWhole();
    expect(blobs()).toHaveLength(3);
    expect(fs.readdirSync(context.home)).toEqual(['hub']);
  });
});

const modulesAt = (path) => ({ 'modules.json': JSON.stringify([{ type: 'x.Pooling', path }]) });
const withFault =
  (...answer) =>
  () =>
    (hub.fault = answering(...answer));
const publishing = (files) => () => hub.publish({ 'config.json': '{}', ...files });

test.each([
  ['owner/modle', undefined, /neither a folder nor a model.*spelling/],
  ['./owner/model', undefined, /no folder/],
  ['owner/../model', undefined, /no folder/],
  ['https://huggingface.co/owner/model', undefined, /not its address/],
  [__filename, undefined, /is a file/],
  [__dirname, undefined, /has no config.json/],
  [NAME, withFault(403, { 'x-error-code': 'GatedRepo' }), /is gated.*HF_TOKEN/],
  [NAME, withFault(404), /neither a folder nor a model/],
  [NAME, withFault(200, { 'x-repo-commit': '../..' }), /right commit/],
  [
    NAME,
    withFault(200, { 'x-repo-commit': '0'.repeat(40) }, ({ file }) => file === WEIGHTS),
    /right commit/,
  ],
  [NAME, withFault(302, { location: '/owner/model/resolve/main/config.json' }), /lead nowhere/],
  [NAME, withFault(302, { location: 'data:,{}' }), /lead nowhere/],
  [
    NAME,
    () => withFault(200, { 'x-repo-commit': hub.main, 'content-length': 2 ** 27 })(),
    /may have/,
  ],
  [NAME, publishing({ 'pytorch_model.bin': 'x' }), /only as pytorch_model.bin, a pickle/],
  [NAME, publishing({}), /has no weights/],
  [NAME, publishing(indexOf({ w: '../w.safetensors' })), /same folder/],
  [NAME, publishing(indexOf({ w: 'w.safetensors' })), /needs w.safetensors/],
  [NAME, publishing(modulesAt('../..')), /not a folder of that model/],
  [NAME, publishing(modulesAt('1_Pooling')), /needs 1_Pooling/],
])('refusal %#', async (name, prepare, message) => {
  prepare?.();
  await expect(resolveModel(name)).rejects.toThrow(message);
  expect(hub.bodies().filter((file) => !file.endsWith('.json'))).toEqual([]);
});

test('a revision is a branch or a commit', async () => {
  const revision = hub.main;
  hub.publish(SHARDED);
  await expectWhole({ revision });
  await expect(resolveModel(NAME, { revision: 'v2' })).rejects.toThrow("no revision 'v2'");
  await expect(resolveModel(NAME, { revision: '../x' })).rejects.toThrow('revision must');
});

describe('shards', () => {
  test('are fetched, read and hashed as one model', async () => {
    hub.publish(SHARDED);
    const listing = Object.entries(SHARDS).map(([name, bytes]) => `${hashOf(bytes)}  ${name}\n`);
    for (const given of [NAME, folderWith(SHARDED)]) {
      const { folder, sha256 } = await resolveModel(given);
      expect(sha256).toBe(hashOf(listing.join('')));
      const stored = openWeights(folder);
      expect(['a', 'b'].map((name) => stored.read(name).arraySync())).toEqual([[1, 2], [3]]);
      expect(stored.shapeOf('c')).toBeUndefined();
      stored.close();
    }
  });

  test.each([
    [{ 'pytorch_model.bin': 'x' }, /pytorch_model.bin, a pickle/],
    [{ ...SHARDS, ...indexOf({ a: 'b.safetensors' }) }, /puts 'a' in b.safetensors/],
    [indexOf({ a: 'a.safetensors' }), /a.safetensors, which is missing/],
    [indexOf({ a: '/a.safetensors' }), /same folder/],
    [indexOf({ a: 'a.bin' }), /same folder/],
    [indexOf({}), /0 shards/],
    [indexOf([]), /weight_map/],
  ])('refusal %#', (files, message) => {
    expect(() => openWeights(folderWith(files))).toThrow(message);
  });
});
