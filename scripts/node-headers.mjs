import { existsSync, realpathSync } from 'node:fs';
import { dirname, join } from 'node:path';

const prefix = dirname(dirname(realpathSync(process.execPath)));

/** Without this flag, node-gyp downloads headers that most installations of Node already have. */
export const nodedir = existsSync(join(prefix, 'include/node/node_api.h'))
  ? [`--nodedir=${prefix}`]
  : [];
