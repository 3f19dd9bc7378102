#include "ringmux/client/login.h"

#include <openssl/crypto.h>
#include <openssl/sha.h>

#include <array>

namespace ringmux::client {
namespace {

// Digests are compared because they all have one length.
using Digest = std::array<unsigned char, SHA256_DIGEST_LENGTH>;

Digest digest(std::string_view text) {
  Digest out;
  SHA256(reinterpret_cast<const unsigned char*>(text.data()), text.size(), out.data());
  return out;
}

int differs(const Digest& guess, std::string_view truth) {
  return CRYPTO_memcmp(guess.data(), digest(truth).data(), guess.size());
}

}  // namespace

const config::User* authenticate(std::span<const config::User> users, std::string_view name,
                                 std::string_view password) {
  const Digest guessed_name = digest(name);
  const Digest guessed_password = digest(password);
  const config::User* found = nullptr;
  for (const config::User& user : users) {
    if ((differs(guessed_name, user.name) | differs(guessed_password, user.password)) == 0) {
      found = &user;
    }
  }
  return found;
}

}  // namespace ringmux::client
