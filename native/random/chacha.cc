#include "random/chacha.h"

#include <openssl/evp.h>

#include <algorithm>
#include <bit>
#include <stdexcept>

namespace hushgrad::random {
namespace {

static_assert(std::endian::native == std::endian::little, "Words are read as RFC 8439's bytes");

// The key stream is the encryption of zeros.
alignas(64) constexpr unsigned char kZeros[8192] = {};

const EVP_CIPHER* Cipher() {
  // Looking a cipher up takes a lock and costs more than a short stream, so it is done once.
  static const EVP_CIPHER* const cipher = EVP_CIPHER_fetch(nullptr, "ChaCha20", nullptr);
  return cipher;
}

void Require(bool succeeded) {
  if (!succeeded) throw std::runtime_error("Node's OpenSSL does not provide ChaCha20");
}

const unsigned char* Bytes(const uint32_t* words) {
  return reinterpret_cast<const unsigned char*>(words);
}

}  // namespace

ChaCha20::ChaCha20(const Key& key) : context_(EVP_CIPHER_CTX_new(), EVP_CIPHER_CTX_free) {
  Require(context_ && Cipher() &&
          EVP_EncryptInit_ex(context_.get(), Cipher(), nullptr, Bytes(key.data()), nullptr) == 1);
}

void ChaCha20::Read(const Nonce& nonce, uint32_t block, std::span<uint32_t> words) {
  const uint32_t iv[] = {block, nonce[0], nonce[1], nonce[2]};
  Require(EVP_EncryptInit_ex(context_.get(), nullptr, nullptr, nullptr, Bytes(iv)) == 1);
  auto* out = reinterpret_cast<unsigned char*>(words.data());
  for (size_t done = 0; done < words.size_bytes(); done += sizeof kZeros) {
    const int wanted = static_cast<int>(std::min(sizeof kZeros, words.size_bytes() - done));
    int written = 0;
    Require(EVP_EncryptUpdate(context_.get(), out + done, &written, kZeros, wanted) == 1 &&
            written == wanted);
  }
}

}  // namespace hushgrad::random
