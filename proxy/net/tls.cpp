#include "ringmux/net/tls.h"

#include <fmt/core.h>
#include <openssl/err.h>
#include <openssl/ssl.h>
#include <openssl/x509v3.h>

#include <stdexcept>
#include <system_error>

namespace ringmux::net {
namespace {

constexpr int kRecordSize = 16384;

std::string take_tls_error() {
  const auto code = ERR_get_error();
  ERR_clear_error();
  if (ERR_SYSTEM_ERROR(code)) return std::generic_category().message(ERR_GET_REASON(code));
  const char* reason = ERR_reason_error_string(code);
  return reason != nullptr ? reason : "unknown error";
}

void check_file(int result, const std::string& path) {
  if (result != 1) throw std::runtime_error(fmt::format("{}: {}", path, take_tls_error()));
}

}  // namespace

// The BIO through which OpenSSL reads and writes our buffers directly.
struct TlsTransport {
  static int read(BIO* bio, char* to, int size) {
    std::string_view& incoming = static_cast<Tls*>(BIO_get_data(bio))->incoming_;
    BIO_clear_retry_flags(bio);
    if (incoming.empty()) {
      BIO_set_retry_read(bio);
      return -1;
    }
    const std::size_t copied = incoming.copy(to, size);
    incoming.remove_prefix(copied);
    return static_cast<int>(copied);
  }

  static int write(BIO* bio, const char* from, int size) {
    static_cast<Tls*>(BIO_get_data(bio))->sealed_.append({from, static_cast<std::size_t>(size)});
    return size;
  }

  static BIO* make(Tls* tls) {
    static const BIO_METHOD* const method = [] {
      BIO_METHOD* made = BIO_meth_new(BIO_TYPE_SOURCE_SINK, "ringmux");
      BIO_meth_set_read(made, read);
      BIO_meth_set_write(made, write);
      BIO_meth_set_ctrl(
          made, [](BIO*, int command, long, void*) { return command == BIO_CTRL_FLUSH ? 1L : 0L; });
      return made;
    }();
    BIO* bio = BIO_new(method);
    BIO_set_data(bio, tls);
    BIO_set_init(bio, 1);
    return bio;
  }
};

TlsContext::TlsContext(const config::Tls& files, Side side)
    : context_(SSL_CTX_new(TLS_method()), SSL_CTX_free), side_(side) {
  SSL_CTX* context = context_.get();
  SSL_CTX_set_min_proto_version(context, TLS1_2_VERSION);
  SSL_CTX_set_options(context, SSL_OP_NO_RENEGOTIATION);
  SSL_CTX_set_mode(context, SSL_MODE_RELEASE_BUFFERS);
  // Without a context, a client that resumes a session with a certificate is turned away.
  const std::array<unsigned char, 1> session_context{1};
  SSL_CTX_set_session_id_context(context, session_context.data(), session_context.size());
  // An encrypted key must fail, not prompt on the terminal.
  SSL_CTX_set_default_passwd_cb(context, [](char*, int, int, void*) { return 0; });
  if (!files.certificate.empty()) {
    check_file(SSL_CTX_use_certificate_chain_file(context, files.certificate.c_str()),
               files.certificate);
    check_file(SSL_CTX_use_PrivateKey_file(context, files.key.c_str(), SSL_FILETYPE_PEM),
               files.key);
    check_file(SSL_CTX_check_private_key(context), files.key);
  }
  if (!files.ca.empty()) {
    check_file(SSL_CTX_load_verify_file(context, files.ca.c_str()), files.ca);
  } else if (side == Side::kConnecting) {
    SSL_CTX_set_default_verify_paths(context);
  }
  if (side == Side::kConnecting || !files.ca.empty()) {
    SSL_CTX_set_verify(context, SSL_VERIFY_PEER | SSL_VERIFY_FAIL_IF_NO_PEER_CERT, nullptr);
  }
}

Tls::Tls(const TlsContext& context, const std::string& host)
    : ssl_(SSL_new(context.context_.get())) {
  BIO* bio = TlsTransport::make(this);
  SSL_set_bio(ssl_, bio, bio);
  if (context.side_ == TlsContext::Side::kAccepting) {
    SSL_set_accept_state(ssl_);
    return;
  }
  if (X509_VERIFY_PARAM_set1_ip_asc(SSL_get0_param(ssl_), host.c_str()) != 1) {
    SSL_set1_host(ssl_, host.c_str());
    SSL_set_tlsext_host_name(ssl_, host.c_str());
  }
  SSL_connect(ssl_);
}

Tls::~Tls() { SSL_free(ssl_); }

bool Tls::established() const { return SSL_is_init_finished(ssl_) == 1; }

Tls::State Tls::decrypt(std::string_view sealed, Buffer& plain) {
  incoming_ = sealed;
  int result = 0;
  while ((result = SSL_read(ssl_, plain.reserve(kRecordSize), kRecordSize)) > 0) {
    plain.commit(result);
    if (incoming_.empty()) return State::kOpen;
  }
  incoming_ = {};
  const int error = SSL_get_error(ssl_, result);
  if (error == SSL_ERROR_WANT_READ) return State::kOpen;
  if (error == SSL_ERROR_ZERO_RETURN) return State::kEnded;
  error_ = "TLS: " + take_tls_error();
  if (const long verdict = SSL_get_verify_result(ssl_); verdict != X509_V_OK) {
    error_ += fmt::format(" ({})", X509_verify_cert_error_string(verdict));
  }
  return State::kFailed;
}

void Tls::encrypt(ByteQueue& plain) {
  constexpr std::size_t kAhead = 256 << 10;
  if (!established()) return;
  std::array<iovec, 1> front{};
  while (sealed_.size() < kAhead && plain.gather(front, kAhead) > 0) {
    if (SSL_write(ssl_, front[0].iov_base, static_cast<int>(front[0].iov_len)) <= 0) {
      error_ = "TLS: " + take_tls_error();
      return;
    }
    plain.consume(front[0].iov_len);
  }
}

void Tls::say_goodbye() {
  if (established() && error_.empty()) SSL_shutdown(ssl_);
  ERR_clear_error();
}

}  // namespace ringmux::net
