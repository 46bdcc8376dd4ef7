/** The arguments of mpirun, 4 or 5, for ranks that share this machine and use no network. */
export function onThisMachine(ranks: number): string[] {
  const settings = {
    pml: 'ob1',
    btl: 'self,vader',
    oob_tcp_if_include: 'lo',
    mpi_yield_when_idle: '1',
  };
  return [
    ...(process.getuid?.() === 0 ? ['--allow-run-as-root'] : []),
    ...Object.entries(settings).flatMap((pair) => ['--mca', ...pair]),
    ...['--oversubscribe', '--bind-to', 'none', '-n', String(ranks)],
  ];
}
