// Sliding windows. Each image is first given its padding, so the loops below meet no borders.
#include "device/cpu/kernels.h"
#include "device/cpu/parallel.h"
#include "device/cpu/vector.h"
#include "math/floats.h"

namespace hushgrad::device::cpu {
namespace {

// The offsets of a three-dimensional grid of points, in row-major order.
std::vector<int64_t> Grid(const std::array<int64_t, 3>& count, const std::array<int64_t, 3>& step,
                          const std::array<int64_t, 3>& pitch, int64_t origin = 0) {
  std::vector<int64_t> offsets;
  offsets.reserve(count[0] * count[1] * count[2]);
  for (int64_t d = 0; d < count[0]; ++d) {
    for (int64_t h = 0; h < count[1]; ++h) {
      for (int64_t w = 0; w < count[2]; ++w) {
        offsets.push_back(origin + d * step[0] * pitch[0] + h * step[1] * pitch[1] +
                          w * step[2] * pitch[2]);
      }
    }
  }
  return offsets;
}

// Where things lie in a padded image.
struct Geometry {
  int64_t channels, image_size, padded_size, row_length, run_length;
  std::vector<int64_t> rows;     // of the image proper
  std::vector<int64_t> corners;  // of the window, at each position
  std::vector<int64_t> taps;     // from a corner
  std::vector<int64_t> runs;     // the taps again, adjacent ones joined

  explicit Geometry(const Window& w)
      : channels(w.channels),
        image_size(w.pixels() * channels),
        padded_size(channels),
        row_length(w.input[2] * channels) {
    std::array<int64_t, 3> pitch;
    int64_t origin = 0;
    for (int i = 2; i >= 0; --i) {
      pitch[i] = padded_size;
      origin += w.before[i] * pitch[i];
      padded_size *= std::max(w.before[i] + w.input[i], (w.output[i] - 1) * w.stride[i] +
                                                            (w.size[i] - 1) * w.dilation[i] + 1);
    }
    const int64_t joined = w.dilation[2] == 1 ? w.size[2] : 1;
    run_length = joined * channels;
    rows = Grid({w.input[0], w.input[1], 1}, {1, 1, 1}, pitch, origin);
    corners = Grid(w.output, w.stride, pitch);
    taps = Grid(w.size, w.dilation, pitch);
    runs = Grid({w.size[0], w.size[1], w.size[2] / joined}, w.dilation, pitch);
  }
};

// One thread's padded image. Where a window needs no padding, the image itself serves.
class Canvas {
 public:
  Canvas(const Geometry& geometry, float fill)
      : g_(geometry), padded_(g_.padded_size == g_.image_size ? 0 : g_.padded_size, fill) {}

  const float* Pad(const float* image) {
    if (padded_.empty()) return image;
    for (const int64_t row : g_.rows) {
      Copy(&padded_[row], image, g_.row_length);
      image += g_.row_length;
    }
    return padded_.data();
  }

  // Calls draw(padded) on zeros, and leaves in `image` what it put inside the padding.
  template <typename Draw>
  void Paint(float* image, const Draw& draw) {
    float* target = padded_.empty() ? image : padded_.data();
    std::fill_n(target, g_.padded_size, 0.f);
    draw(target);
    if (padded_.empty()) return;
    for (const int64_t row : g_.rows) {
      Copy(image, target + row, g_.row_length);
      image += g_.row_length;
    }
  }

 private:
  const Geometry& g_;
  std::vector<float> padded_;
};

// kLength is the run's length where that is worth fixing at compile time, and otherwise zero.
template <int kLength>
void Patches(const Geometry& g, const float* image, float* out) {
  const int64_t length = kLength > 0 ? kLength : g.run_length;
  const std::span<const int64_t> runs = g.runs;
  for (const int64_t corner : g.corners) {
    for (const int64_t run : runs) {
      Copy(out, image + corner + run, length);
      out += length;
    }
  }
}

void Unpatches(const Geometry& g, const float* patches, float* image) {
  const int64_t length = g.run_length;
  for (const int64_t corner : g.corners) {
    for (const int64_t run : g.runs) {
      AddTo(image + corner + run, patches, length);
      patches += length;
    }
  }
}

// Calls visit(zero, offset in the image, offset in the pooled result) for whole vectors of channels
// and then for single ones; the type of `zero` tells which.
template <typename Visit>
void ForEachPooled(const Geometry& g, const Visit& visit) {
  const int64_t channels = g.channels;
  int64_t pooled = 0;
  for (const int64_t corner : g.corners) {
    int64_t c = 0;
    for (; c + kLanes <= channels; c += kLanes) visit(Floats{}, corner + c, pooled + c);
    for (; c < channels; ++c) visit(0.f, corner + c, pooled + c);
    pooled += channels;
  }
}

template <typename T>
T Largest(std::span<const int64_t> taps, const float* corner) {
  T best = T{} - math::kInfinity;
  for (const int64_t tap : taps) {
    const T value = Load<T>(corner + tap);
    best = value > best ? value : best;
  }
  return best;
}

void MaxPool(const Geometry& g, const float* image, float* out) {
  ForEachPooled(g, [=, taps = std::span(g.taps)]<typename T>(T, int64_t corner, int64_t pooled) {
    Store(out + pooled, Largest<T>(taps, image + corner));
  });
}

// Of equal maxima the first takes the gradient, as in TensorFlow.
void MaxPoolGrad(const Geometry& g, const float* image, const float* dy, float* dx) {
  ForEachPooled(
      g, [=, taps = std::span(g.taps)]<typename T>(T zero, int64_t corner, int64_t pooled) {
        const T best = Largest<T>(taps, image + corner);
        T unclaimed = Load<T>(dy + pooled);
        for (const int64_t tap : taps) {
          const auto wins = Load<T>(image + corner + tap) == best;
          Store(dx + corner + tap, Load<T>(dx + corner + tap) + (wins ? unclaimed : zero));
          unclaimed = wins ? zero : unclaimed;
        }
      });
}

}  // namespace

void Run(const Windowed& command, const Frame& frame) {
  const Window& w = command.window;
  const Geometry g(w);
  const int64_t pooled = w.positions() * w.channels, patches = pooled * w.taps();
  const float *x = frame[command.x], *dy = frame[command.dy];
  float* out = frame[command.out];
  const auto extract = g.run_length == 8 ? Patches<8> : g.run_length == 3 ? Patches<3> : Patches<0>;

  ParallelFor(w.count, patches, [&](int64_t begin, int64_t end) {
    Canvas source(g, command.kind == Slide::kPatches ? 0 : -math::kInfinity), target(g, 0);
    for (int64_t i = begin; i < end; ++i) {
      const int64_t image = i * g.image_size;
      switch (command.kind) {
        case Slide::kPatches:
          extract(g, source.Pad(x + image), out + i * patches);
          break;
        case Slide::kUnpatches:
          target.Paint(out + image, [&](float* to) { Unpatches(g, x + i * patches, to); });
          break;
        case Slide::kMaxPool:
          MaxPool(g, source.Pad(x + image), out + i * pooled);
          break;
        case Slide::kMaxPoolGrad:
          target.Paint(out + image, [&](float* to) {
            MaxPoolGrad(g, source.Pad(x + image), dy + i * pooled, to);
          });
      }
    }
  });
}

}  // namespace hushgrad::device::cpu
