"""Users, read-only users, logging in to servers, and keeping secrets."""

import signal

import pytest

from harness import binary
from harness.cli import fail_to_reload, wait_for_log
from harness.process import wait_for
from harness.proxy import pool
from harness.wire import Error

SASL_LIST, SASL_AUTH, AUTH_ERROR = 0x20, 0x21, 0x20


def users():
    return [
        {"name": "app", "password": "sesame-app"},
        {"name": "viewer", "password": "sesame-viewer", "read_only": True},
    ]


def log_in(lab, proxy, name):
    wire = lab.keep(proxy.connect())
    assert wire.call("AUTH", name, f"sesame-{name}") == "OK"
    return wire


def ask(wire, *args, **named):
    return binary.read_packet(wire.send(binary.packet(*args, **named)))


def test_before_login_nothing_is_forwarded_or_revealed(lab):
    proxy = lab.sharded("redis", 1, users=users())
    wire = lab.keep(proxy.connect())
    for line in (
        *("GET k", "SET k v", "INFO", "PING", "COMMAND", "CLIENT LIST", "CONFIG GET *", "MULTI"),
        *("SUBSCRIBE c", "BLPOP k 0", "SELECT 1", "HELLO 3", "DBSIZE", "SCRIPT LOAD x"),
    ):
        assert wire.call(*line.split()).startswith("NOAUTH"), line
    for guess in (["sesame-app"], ["app", "sesame-viewer"], ["app", ""], ["nobody", "sesame-app"]):
        assert wire.call("AUTH", *guess).startswith("WRONGPASS")
    assert proxy.metric("server_requests_total") == 0
    assert wire.call("HELLO", 3, "AUTH", "app", "sesame-app")[b"proto"] == 3
    assert wire.call("SET", "k", "v") == "OK"
    assert wire.call("RESET") == "RESET"
    assert wire.call("GET", "k").startswith("NOAUTH")


@pytest.mark.parametrize(
    ("protocol", "start"),
    [
        ("redis", b"*2\r\n$4\r\nAUTH\r\n$1000000\r\n"),
        ("redis", b"*100000\r\n"),
        ("redis", b"AUTH " + b"x" * 70_000),
        ("memcached", b"set k 0 0 1000000\r\n"),
        ("memcached", b"get " + b"k " * 35_000),
        ("memcached", binary.set_packet("k", "x" * 1_000_000)[:100]),
    ],
    ids=range(6),
)
def test_a_large_request_before_login_closes_the_connection(lab, protocol, start):
    with lab.sharded(protocol, 1, users=users()).connect() as wire:
        wire.send(start)
        while not wire.is_closed():
            wire.read(1)


def test_a_read_only_user_cannot_write_by_any_route(lab):
    proxy = lab.sharded("redis", 1, users=users())
    app, viewer = log_in(lab, proxy, "app"), log_in(lab, proxy, "viewer")
    script = "return redis.call('SET', KEYS[1], 'changed')"
    sha = app.call("SCRIPT", "LOAD", script)
    app.pipeline([("SET", "k", "v"), ("RPUSH", "{k}l", 1)])
    for line in (
        *("SET k x", "DEL k", "GETDEL k", "GETEX k EX 1", "EXPIRE k 1", "FLUSHALL", "FLUSHDB"),
        *("SORT {k}l STORE k", "BLPOP {k}l 0", "SCRIPT FLUSH", "FUNCTION FLUSH", "FCALL f 1 k"),
    ):
        assert viewer.call(*line.split()).startswith("NOPERM"), line
    for name, body in (("EVAL", script), ("EVALSHA", sha), ("EVAL_RO", script)):
        assert isinstance(viewer.call(name, body, 1, "k"), Error)
    replies = viewer.pipeline([["MULTI"], ["GET", "k"], ["SET", "k", "x"], ["EXEC"]])
    assert [reply.split()[0] for reply in replies] == ["OK", "QUEUED", "NOPERM", "EXECABORT"]
    assert viewer.pipeline([["MULTI"], ["GET", "k"], ["EXEC"]])[-1] == [b"v"]
    assert viewer.call("EVAL_RO", "return redis.call('GET', KEYS[1])", 1, "k") == b"v"
    assert app.call("TTL", "k") == -1


@pytest.mark.workers
def test_a_removed_user_loses_access_at_once(lab):
    proxy = lab.sharded("redis", 1, workers=2, users=users())
    app = log_in(lab, proxy, "app")
    idle, subscriber, blocked = (log_in(lab, proxy, "viewer") for _ in range(3))
    subscriber.call("SUBSCRIBE", "c")
    blocked.send("XREAD BLOCK 0 STREAMS s $\r\n")
    proxy.config["pools"]["p"]["users"] = [{"name": "app", "password": "new", "read_only": True}]
    proxy.reload()
    assert all(wire.is_closed() for wire in (idle, subscriber, blocked))
    assert app.call("SET", "k", "v").startswith("NOPERM")
    assert app.call("GET", "k") is None


def test_a_transaction_cannot_outlast_the_right_to_write(lab):
    proxy = lab.sharded("redis", 1, users=users())
    app = log_in(lab, proxy, "app")
    assert app.pipeline([["MULTI"], ["SET", "k", "v"]]) == ["OK", "QUEUED"]
    proxy.config["pools"]["p"]["users"][0]["read_only"] = True
    proxy.reload()
    assert isinstance(app.call("EXEC"), Error)
    assert proxy.servers[0].call("GET", "k") is None


def test_adding_users_closes_clients_that_never_logged_in(lab):
    proxy = lab.sharded("redis", 1)
    wire = lab.keep(proxy.connect())
    wire.call("PING")
    proxy.config["pools"]["p"]["users"] = users()
    proxy.reload()
    assert wire.is_closed()


def test_memcached_clients_log_in_by_text_or_sasl(lab):
    proxy = lab.sharded("memcached", 1, users=users())
    text, packets, stranger = (lab.keep(proxy.connect()) for _ in range(3))
    for request in ("get k", "stats", "mg k v", "flush_all"):
        assert text.ask(request) == b"CLIENT_ERROR unauthenticated\r\n"
    assert text.store("login", "app wrong") == b"CLIENT_ERROR authentication failure\r\n"
    assert ask(stranger, binary.GET, "k").status == AUTH_ERROR
    assert ask(packets, SASL_LIST).value == b"PLAIN"
    assert ask(packets, SASL_AUTH, "PLAIN", "\0viewer\0wrong").status == AUTH_ERROR
    assert text.store("login", "app sesame-app") == b"STORED\r\n"
    assert ask(packets, SASL_AUTH, "PLAIN", "\0viewer\0sesame-viewer").status == 0
    assert proxy.metric("server_requests_total") == 0
    assert text.store("k", "v") == b"STORED\r\n"
    assert ask(packets, binary.DELETE, "k").status == AUTH_ERROR
    assert ask(packets, binary.GET, "k").value == b"v"


def test_a_read_only_memcached_user_cannot_write_by_any_route(lab):
    proxy = lab.sharded("memcached", 1, users=users())
    server, viewer = lab.keep(proxy.servers[0].connect()), lab.keep(proxy.connect())
    server.store("k", 1)
    viewer.store("login", "viewer sesame-viewer")
    for request in (
        *("set k 0 0 1\r\n2", "delete k", "incr k 1", "touch k 9", "gat 9 k", "flush_all"),
        *("ms k 1\r\n2", "md k", "ma k", "mg k T9", "mg new N30"),
    ):
        assert b"ERROR" in viewer.ask(request), request
    assert viewer.ask("mg k t v") == b"VA 1 t-1\r\n1\r\n"
    assert server.fetch("new") is None


def test_the_proxy_logs_in_to_redis_as_an_acl_user_and_rereads_its_password(lab):
    server, file = lab.redis(), lab.folder() / "password"
    admin = lab.keep(server.connect())
    admin.call("ACL", "SETUSER", "proxy", "on", ">first", "~*", "&*", "+@all", "-@dangerous")
    admin.call("CONFIG", "SET", "requirepass", "another")
    file.write_text("stale\n")
    login = {"user": "proxy", "password_file": str(file)}
    proxy = lab.proxy({"p": pool("redis", [server], server_auth=login)})
    wire = lab.keep(proxy.connect())
    assert isinstance(wire.call("SET", "k", "v"), Error)
    wait_for_log(proxy, "WRONGPASS")
    file.write_text("first\n")
    proxy.reload()
    wait_for(lambda: wire.call("SET", "k", "v") == "OK")
    assert wire.call("BLPOP", "l", 0.01) is None
    assert wire.call("HELLO", 3)[b"proto"] == 3
    assert wire.call("GET", "k") == b"v"


def test_the_proxy_logs_in_to_memcached(lab):
    (file := lab.folder() / "users").write_text("proxy:sesame\n")
    login = {"user": "proxy", "password": "sesame"}
    proxy = lab.proxy({"p": pool("memcached", [lab.memcached("-Y", file)], server_auth=login)})
    wire = lab.keep(proxy.connect())
    assert wire.store("k", "v") == b"STORED\r\n"
    assert wire.fetch("k") == b"v"


def test_no_secret_appears_anywhere(lab):
    good = lab.redis("--requirepass", "sesame-server", "--masterauth", "sesame-primary")
    servers = [
        good,
        lab.redis("--requirepass", "another"),
        lab.redis("--rename-command", "AUTH", ""),
    ]
    settings = pool(
        "redis", servers, users=users(), server_auth={"password": "sesame-server"}, hot_keys=True
    )
    proxy = lab.proxy({"p": settings})
    proxy.signal(signal.SIGTTIN)  # Debugging messages too.
    wire, seen = log_in(lab, proxy, "app"), []
    keys = [proxy.key_on(f"s{i}") for i in range(3)]
    for line in (
        *(f"GET {key}" for key in keys),
        *("INFO everything", "CONFIG GET *", "CONFIG GET requirepass", "CONFIG GET master*"),
        *("CLIENT LIST", "ACL LIST", "HELLO 2", "AUTH app sesame-typo", "AUTH sesame-app x"),
    ):
        seen.append(wire.send(f"{line}\r\n").raw_reply().decode())
    wire.pipeline([("AUTH", "app", "sesame-app")] * 2000)
    text = proxy.config_path.read_text()
    for broken in ('password: "sesame-app', "pasword: sesame-app", "password: [sesame-app]"):
        proxy.config_path.write_text(text.replace("password: sesame-app", broken))
        fail_to_reload(proxy)
    seen += [proxy.http(path) for path in ("/", "/metrics", "/status.json")]
    proxy.close()
    assert [text for text in (*seen, proxy.log()) if "sesame" in text] == []


def test_errors_before_login_do_not_tell_the_servers_version(lab):
    with lab.sharded("redis", users=[{"name": "default", "password": "p"}]).connect() as wire:
        wire.send(b"nosuch\r\nECHO 'a'b\r\nQUIT\r\n")
        assert wire.file.read() == (
            b"-ERR unknown command 'nosuch', with args beginning with: \r\n"
            b"-ERR Protocol error: unbalanced quotes in request\r\n"
        )
