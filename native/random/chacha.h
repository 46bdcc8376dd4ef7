// The ChaCha20 key stream of RFC 8439, from the OpenSSL that Node exports.
#pragma once

#include <array>
#include <cstdint>
#include <memory>
#include <span>

struct evp_cipher_ctx_st;

namespace hushgrad::random {

using Key = std::array<uint32_t, 8>;
using Nonce = std::array<uint32_t, 3>;

inline constexpr size_t kBlockWords = 16;

// One key's streams, with random access. An instance belongs to one thread.
class ChaCha20 {
 public:
  explicit ChaCha20(const Key& key);

  // Writes the stream of `nonce` from the start of block `block`, which must not wrap around.
  void Read(const Nonce& nonce, uint32_t block, std::span<uint32_t> words);

 private:
  std::unique_ptr<evp_cipher_ctx_st, void (*)(evp_cipher_ctx_st*)> context_;
};

}  // namespace hushgrad::random
