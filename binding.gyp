# One addon a concern, so that a program loads only the system libraries that it uses.
{
  'variables': {
    # Open MPI is optional. Its compiler wrapper can be present without its headers.
    'has_mpi%': "<!(mpicc --showme:version >/dev/null 2>&1 && echo '#include <mpi.h>' | mpicc -E -x c - >/dev/null 2>&1 && echo 1 || echo 0)",
    'cpu_sources': ["<!@(find native/device -name '*.cc')",
      'native/random/box_muller.cc', 'native/random/chacha.cc', 'native/random/draws.cc'],
    # scripts/build-native.mjs sets this to 1 where it finds nvcc and cuBLAS.
    'with_cuda%': 0,
  },
  'target_defaults': {
    'include_dirs': ['native'],
    'defines': ['NAPI_VERSION=8', 'NODE_ADDON_API_CPP_EXCEPTIONS', 'NODE_ADDON_API_CPP_EXCEPTIONS_ALL',
      # Without it, terminating a worker during a call ends the whole process.
      'NODE_API_SWALLOW_UNTHROWABLE_EXCEPTIONS'],
    'cflags_cc!': ['-fno-exceptions', '-fno-rtti', '-std=gnu++17'],
    'cflags_cc': [
      '-std=gnu++20', '-O3', '-fopenmp-simd', '-fno-math-errno', '-fvisibility=hidden', '-Wall', '-Wextra',
      '-Wno-psabi', "-isystem <!(node -p \"path.resolve(require('node-addon-api').include_dir)\")",
    ],
    # nodelete: the pool's threads outlive a worker that loaded the addon, so its code must stay mapped.
    'ldflags': ['-Wl,-z,nodelete'],
  },
  'targets': [
    {
      'target_name': 'accounting',
      'sources': ["<!@(find native/accounting -name '*.cc')", 'native/math/arrays.cc'],
      'libraries': ['-lfftw3'],
    },
    # One pool for the process. The addons that depend on it are handed it as they are loaded.
    {
      'target_name': 'threads',
      'sources': ["<!@(find native/threads -name '*.cc')"],
    },
    {
      'target_name': 'dpftrl',
      'dependencies': ['threads'],
      'sources': ["<!@(find native/dpftrl -name '*.cc')", 'native/math/lbfgs.cc'],
    },
    {
      'target_name': 'random',
      'dependencies': ['threads'],
      'sources': ["<!@(find native/random -name '*.cc')"],
    },
    {
      'target_name': 'lock',
      'sources': ['native/lock/addon.cc'],
    },
    # The tensor kernels are built once an instruction set; lib/compiler/devices picks one at run time.
    {
      'target_name': 'cpu_baseline',
      'dependencies': ['threads'],
      'sources': ['<@(cpu_sources)'],
    },
  ],
  'conditions': [
    ['has_mpi==1', {
      'targets': [
        {
          'target_name': 'mpi',
          'sources': ["<!@(find native/mpi -name '*.cc')"],
          'defines': ['OMPI_SKIP_MPICXX'],
          'cflags_cc': ['<!@(mpicc --showme:compile)'],
          'libraries': ['<!@(mpicc --showme:link)'],
        },
      ],
    }],
    ['with_cuda==1', {
      'targets': [
        {
          'target_name': 'cuda',
          'type': 'none',
          'actions': [{
            'action_name': 'nvcc',
            'inputs': ["<!@(find native/cuda native/device native/math native/random -maxdepth 1 -type f)"],
            'outputs': ['<(PRODUCT_DIR)/cuda.node'],
            'action': ['env', 'MAKEFLAGS=', 'make', '-s', '-j4', '-f', 'native/cuda/Makefile'],
          }],
        },
      ],
    }],
    ['target_arch=="x64"', {
      'targets': [
        {
          'target_name': 'cpu_avx2',
          'dependencies': ['threads'],
          'sources': ['<@(cpu_sources)'],
          'cflags_cc': ['-march=x86-64-v3'],
        },
        {
          'target_name': 'cpu_avx512',
          'dependencies': ['threads'],
          'sources': ['<@(cpu_sources)'],
          'cflags_cc': ['-march=x86-64-v4', '-mprefer-vector-width=512'],
        },
      ],
    }],
  ],
}
