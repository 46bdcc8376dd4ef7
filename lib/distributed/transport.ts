import { ConfigurationError, InstallationError } from '../errors';
import { lazyAddon } from '../native';
import type { Place } from './launcher';

/** The collectives of native/mpi/collectives.h. Each blocks until every rank has called it. */
export interface Transport {
  join(): Place;
  allReduce(values: Float32Array, addend: Float32Array): void;
  allGather(message: Uint8Array): Uint8Array[];
  leave(): void;
  abort(): void;
}

const addon = lazyAddon<Transport>('mpi');

/** Joins the job that the launcher described, or refuses: each process would else train alone. */
export function connect(launched: Place, load: () => Transport = addon): Transport {
  const started = `This is one of ${launched.size} processes that were started together`;
  let transport: Transport;
  try {
    transport = load();
  } catch (cause) {
    throw new InstallationError(
      `${started}, but hushgrad's mpi addon could not be loaded. Install Open MPI (libopenmpi-dev ` +
        'and openmpi-bin on Debian and Ubuntu), then run "npm rebuild hushgrad", or "npm run ' +
        'setup" in a checkout.',
      { cause },
    );
  }
  const { rank, size } = transport.join();
  if (rank !== launched.rank || size !== launched.size) {
    throw new ConfigurationError(
      `${started}, but Open MPI sees it as rank ${rank} of ${size}. Start the job with the mpirun ` +
        'of the Open MPI that hushgrad was built with.',
    );
  }
  return transport;
}
